#include "common/transcript.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/cues.h"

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
  if (format_ == "text") return as_cue_text(segment.text, format_) + '\n';
  const bool is_srt = format_ == "srt";
  const char point = is_srt ? ',' : '.';
  std::string out;
  for (const Cue& cue : cues_of(segment)) {
    if (is_srt) out += fmt::format("{}\n", ++count_);
    const double start = std::max(cue.start, shown_until_);
    shown_until_ = std::max(cue.end, start + 0.001);
    out += fmt::format("{} --> {}\n", clock_time(start, point), clock_time(shown_until_, point));
    for (const std::string& line : cue.lines) out += as_cue_text(line, format_) + '\n';
    out += '\n';
  }
  return out;
}

}  // namespace apps
}  // namespace sedum
