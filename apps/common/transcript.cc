#include "common/transcript.h"

#include <fmt/format.h>

#include <cmath>

namespace sedum {
inline namespace apps {
namespace {

std::string clock_time(double seconds, char point) {
  const auto total = static_cast<std::uint64_t>(std::llround(seconds * 1000));
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", total / 3600000, total / 60000 % 60,
                     total / 1000 % 60, point, total % 1000);
}

// On one line, so that it can start no cue. SubRip has no escapes, so its tags get look-alikes.
std::string as_cue_text(const std::string& text, std::string_view format) {
  std::string out;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\r') {
      out += ' ';
    } else if (format == "vtt" && (letter == '&' || letter == '<' || letter == '>')) {
      out += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : "&gt;";
    } else if (format == "srt" && (letter == '<' || letter == '>')) {
      out += letter == '<' ? "‹" : "›";
    } else {
      out += letter;
    }
  }
  return out;
}

}  // namespace

std::string Subtitles::next(const Segment& segment) {
  const std::string text = as_cue_text(segment.text, format_);
  if (format_ == "text") return text + '\n';
  const bool is_srt = format_ == "srt";
  const char point = is_srt ? ',' : '.';
  return fmt::format("{}{} --> {}\n{}\n\n", is_srt ? fmt::format("{}\n", ++count_) : "",
                     clock_time(segment.start, point), clock_time(segment.end, point), text);
}

}  // namespace apps
}  // namespace sedum
