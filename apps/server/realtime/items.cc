#include "server/realtime/items.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace sedum::server {
namespace {

// What follows as many words as `sent` has, however they are spelt now.
std::string_view after_words_of(std::string_view sent, std::string_view text) {
  if (text.starts_with(sent)) return text.substr(sent.size());
  std::size_t place = text.find(' ');
  for (auto spaces = std::ranges::count(sent, ' '); spaces > 0 && place < text.size(); --spaces)
    place = text.find(' ', place + 1);
  return text.substr(std::min(place, text.size()));
}

}  // namespace

std::string RealtimeItems::id() const { return fmt::format("item_{}", items_); }

void RealtimeItems::begin(double time) {
  if (start_) return;
  ++items_;
  start_ = std::max(time, previous_end_);
  if (!settings_.detects_turns()) return;
  send_({{"type", "input_audio_buffer.speech_started"},
         {"item_id", id()},
         {"audio_start_ms", std::llround(*start_ * 1000)}});
}

void RealtimeItems::send_delta(const std::string& text, std::string_view partial) {
  const std::string_view more = after_words_of(sent_, text);
  const char* space = final_text_.empty() ? "" : " ";
  Json event{{"type", "conversation.item.input_audio_transcription.delta"},
             {"item_id", id()},
             {"content_index", 0},
             {"delta", fmt::format("{}{}", sent_.empty() && !more.empty() ? space : "", more)}};
  sent_ += more;
  if (settings_.wants_partials())
    event["partial"] = fmt::format("{}{}{}", final_text_, space, partial);
  if (settings_.wants_partials() || !more.empty()) send_(std::move(event));
}

void RealtimeItems::take_partial(const std::string& text, double time) {
  if (text == partial_) return;
  if (text.empty() && settings_.detects_turns()) return commit(time, /*even_empty=*/false);
  begin(time);
  const std::string agreed(text.begin(), std::ranges::mismatch(text, partial_).in1);
  const std::size_t last_space = agreed.rfind(' ');
  send_delta(agreed.substr(0, last_space == std::string::npos ? 0 : last_space), text);
  partial_ = text;
}

void RealtimeItems::take_segment(const Segment& segment, double origin) {
  begin(origin + segment.start);
  send_delta(segment.text, segment.text);
  final_text_ += (final_text_.empty() ? "" : " ") + segment.text;
  // An item has left the device if any part of it has.
  if (route_.is_null() || route_["served_by"] == "device") route_ = segment.route.json;
  partial_.clear();
  sent_.clear();
  if (settings_.detects_turns()) commit(origin + segment.end, /*even_empty=*/false);
}

void RealtimeItems::commit(double time, bool even_empty) {
  if (!start_ && !even_empty) return;
  begin(time);
  previous_end_ = std::max(time, *start_);
  if (settings_.detects_turns()) {
    send_({{"type", "input_audio_buffer.speech_stopped"},
           {"item_id", id()},
           {"audio_end_ms", std::llround(previous_end_ * 1000)}});
  }
  send_({{"type", "input_audio_buffer.committed"},
         {"item_id", id()},
         {"previous_item_id", std::exchange(previous_id_, id())}});
  send_({{"type", "conversation.item.input_audio_transcription.completed"},
         {"item_id", id()},
         {"content_index", 0},
         {"transcript", final_text_},
         {"usage", {{"type", "duration"}, {"seconds", previous_end_ - *start_}}},
         {"route", route_}});
  ++completed_;
  clear();
}

void RealtimeItems::clear() {
  start_.reset();
  final_text_.clear();
  route_ = nullptr;
  partial_.clear();
  sent_.clear();
}

}  // namespace sedum::server
