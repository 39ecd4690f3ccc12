// Turns the library's partial texts and segments into the events of OpenAI's items.
//
// A partial text may change, but a delta cannot be taken back. So a word is sent only when two
// partial texts in a row have agreed on it, and on the start of the next.
#pragma once

#include <atomic>
#include <functional>

#include "server/realtime/settings.h"

namespace sedum::server {

class RealtimeItems {
 public:
  using Send = std::function<void(Json event)>;

  // The settings must outlive it.
  RealtimeItems(const RealtimeSettings& settings, Send send)
      : settings_(settings), send_(std::move(send)) {}

  // Times are in seconds from the start of the session. A partial text's is that of its speech.
  void take_partial(const std::string& text, double time);
  void take_segment(const Segment& segment, double origin);
  // Ends the present item, or if `even_empty` and there is none, an empty one.
  void commit(double time, bool even_empty);
  // Forgets it.
  void clear();
  std::size_t completed() const { return completed_; }

 private:
  std::string id() const;
  void begin(double time);
  void send_delta(const std::string& text, std::string_view partial);

  const RealtimeSettings& settings_;
  Send send_;
  std::size_t items_ = 0;
  std::atomic<std::size_t> completed_ = 0;  // Another thread may read it.
  Json previous_id_;
  double previous_end_ = 0;
  std::optional<double> start_;  // These are of the present item.
  std::string final_text_;
  Json route_;
  std::string partial_;
  std::string sent_;  // Of the text after `final_text_`.
};

}  // namespace sedum::server
