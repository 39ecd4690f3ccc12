// What a caller pulls from a reply: a chat's or a transcription's, from the device or the cloud.
//
// Events are structs until the C ABI, where capi/event_json.cc writes them out. Writing JSON where
// they are made was rejected, because the router would have to parse it again to read or amend it.
// Text comes once a token, so it lies in the Event itself. The larger and rarer kinds are behind
// pointers, which keeps every Event small to queue and cheap to repeat.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <variant>

#include "base/token.h"
#include "constraints/answer.h"
#include "runtime/route.h"

namespace sedum {

// ---- Chat ----

struct TextDelta {
  std::string text;
};

struct ReasoningDelta {
  std::string text;
};

struct Logprobs {
  struct Entry {
    std::string text;
    std::vector<std::uint8_t> bytes;  // Which may be part of a character.
    std::optional<Token> id;          // A cloud gives none.
    double logprob = 0;
  };
  Entry chosen;
  std::vector<Entry> top;
};

struct ToolCallDelta {
  std::size_t index = 0;
  std::string id;  // This and the name are only in a call's first delta.
  std::string name;
  std::string arguments;      // The next piece of their JSON text.
  std::string extra_content;  // As in Answer::Call.
};

// The caller must drop what it has been given so far, since another answer follows.
struct Restart {
  std::string code;
  std::string reason;
};

struct Usage {
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;
  std::size_t completion_tokens = 0;
  std::size_t accepted_draft_tokens = 0;
  std::size_t forced_tokens = 0;
};

struct Timings {
  double first_token_ms = 0;
  double prefill_ms = 0;
  double prefill_tokens_per_second = 0;
  double decode_tokens_per_second = 0;
};

struct ChatResult {
  Answer answer;
  bool is_context_full = false;
  std::size_t dropped_messages = 0;
  bool is_private = false;
  std::optional<std::uint64_t> seed;  // A cloud gives none.
  Usage usage;
  Timings timings;
  std::string backend;
  Route route;
};

// ---- Speech. Times are in milliseconds from the start of the audio. ----

struct TimedText {
  std::string text;
  std::uint64_t start_ms = 0;
  std::uint64_t end_ms = 0;
};

struct TranscriptSegment {
  TimedText phrase;
  std::vector<TimedText> words;
  std::uint64_t audio_ms = 0;  // How much had been read when this was made.
  std::string language;
  Route route;
  std::optional<double> no_speech;  // The model's probability of that, if it gives one.
  double compression_ratio = 0;     // Of its text. A high one shows repetition.
};

struct PartialTranscript {
  std::string text;
  std::uint64_t start_ms = 0;  // Of its voice.
  std::uint64_t audio_ms = 0;
};

struct AudioProgress {
  std::uint64_t audio_ms = 0;
  std::optional<double> share;  // Of a recording.
};

struct TranscriptResult {
  std::optional<std::string> text;  // Live audio has none, since it may go on without end.
  std::string language;
  std::uint64_t duration_ms = 0;
  FinishReason finish_reason = FinishReason::kStop;
  std::string damage;                    // What was wrong with the recording, if anything.
  std::vector<TimedText> untranscribed;  // Speech that gave no text.
  double total_ms = 0;
  Route route;
};

// ---- Any of them ----

template <typename Data>
using Boxed = std::shared_ptr<const Data>;

using Event = std::variant<TextDelta, ReasoningDelta, Boxed<Logprobs>, Boxed<ToolCallDelta>,
                           Boxed<Restart>, Boxed<ChatResult>, Boxed<TranscriptSegment>,
                           Boxed<PartialTranscript>, AudioProgress, Boxed<TranscriptResult>>;
static_assert(sizeof(Event) <= 5 * sizeof(std::uint64_t));

template <typename Data>
Event boxed(Data data) {
  return std::make_shared<const Data>(std::move(data));
}

// Null unless the event is of that kind.
template <typename Data>
const Data* unboxed(const Event& event) {
  const Boxed<Data>* box = std::get_if<Boxed<Data>>(&event);
  return box == nullptr ? nullptr : box->get();
}

inline bool is_last(const Event& event) {
  return unboxed<ChatResult>(event) != nullptr || unboxed<TranscriptResult>(event) != nullptr;
}

// Takes the first event of a queue. A reply's last one stays there, so that it is repeated.
inline Event take_event(std::deque<Event>& events) {
  if (is_last(events.front())) return events.front();
  Event event = std::move(events.front());
  events.pop_front();
  return event;
}

// Who gave the event that was pulled last.
struct ReplyOrigin {
  bool is_cloud = false;
  std::string cloud_model;
  bool is_private = false;
  std::optional<std::string> sent;  // As in Route.
  std::string reason;               // Why that was sent.
};

class EventSource {
 public:
  virtual ~EventSource() = default;

  // The last event or error is repeated.
  virtual Result<Event> next() = 0;
  // Safe from any thread and from a signal handler.
  virtual void cancel() = 0;
  virtual ReplyOrigin origin() const { return {}; }
};

}  // namespace sedum
