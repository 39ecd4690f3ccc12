// The events of a chat and of a transcription, as types. Include sedum/results.hpp instead.
#pragma once

#include <variant>

#include "sedum/cpp/json.hpp"
#include "sedum/cpp/model.hpp"

namespace sedum {
inline namespace v1 {

// A cloud can give reasons of its own, such as "content_filter".
enum class FinishReason { kOther, kStop, kLength, kToolCalls, kCancelled };
constexpr auto names_of(FinishReason) {
  return std::array{"stop", "length", "tool_calls", "cancelled"};
}

// Only a transcript can come from both.
enum class ServedBy { kOther, kDevice, kCloud, kBoth };
constexpr auto names_of(ServedBy) { return std::array{"device", "cloud", "both"}; }

// Who answered, and why.
struct Route {
  Named<ServedBy> served_by;
  std::optional<double> confidence;  // From 0 to 1, if the device's answer was judged.
  std::string reason;                // For people.
  std::string code;                  // For programs.
  std::optional<std::string> model;  // The cloud's.
  std::optional<std::string> id;     // For Router::report().
  std::optional<std::string> sent;   // The body that left the device, with `show_sent`.
  SEDUM_JSON_MEMBERS(served_by, confidence, reason, code, model, id, sent)
};

// From Reply::describe(): who gave the event that was pulled last.
struct ReplyOrigin {
  Named<ServedBy> served_by;
  std::optional<std::string> model;  // The cloud's.
  bool is_private = false;
  std::optional<std::string> sent;    // As in Route,
  std::optional<std::string> reason;  // and why it was sent.
  SEDUM_JSON_MEMBERS(served_by, model, is_private, sent, reason)
};

// ---- Chat ----

// These two are valid until the next event is asked for.
struct TextDelta {
  std::string_view text;
};
struct ReasoningDelta {
  std::string_view text;
};

struct TokenLogprob {
  std::string token;
  std::vector<std::uint8_t> bytes;  // Exact, even if the token is part of a character.
  std::optional<Token> id;          // A cloud gives none.
  double logprob = 0;
  SEDUM_JSON_MEMBERS(token, bytes, id, logprob)
};

// The token that was chosen, and the likeliest tokens at its position.
struct Logprobs : TokenLogprob {
  std::vector<TokenLogprob> top_logprobs;
  SEDUM_JSON_MEMBERS(token, bytes, id, logprob, top_logprobs)
};

struct ToolCallDelta {
  std::size_t index = 0;
  std::optional<std::string> id;  // Only a call's first event has these two.
  std::optional<std::string> name;
  std::string arguments;              // The next piece of their text.
  std::optional<Json> extra_content;  // A cloud's own data, to be sent back with the call.
  SEDUM_JSON_MEMBERS(index, id, name, arguments, extra_content)
};

// All earlier events are void, and another answer follows.
struct Restart {
  std::string code;
  std::string reason;
  SEDUM_JSON_MEMBERS(code, reason)
};

struct ToolCall {
  std::string id;
  std::string name;
  Json arguments;
  std::optional<Json> extra_content;
  SEDUM_JSON_MEMBERS(id, name, arguments, extra_content)
};

struct TokenUsage {
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;  // Those of the prompt that were not computed again.
  std::size_t completion_tokens = 0;
  SEDUM_JSON_MEMBERS(prompt_tokens, cached_tokens, completion_tokens)
};

struct Timings {
  double first_token_ms = 0;
  double prefill_ms = 0;
  double prefill_tps = 0;  // Tokens a second.
  double decode_tps = 0;
  SEDUM_JSON_MEMBERS(first_token_ms, prefill_ms, prefill_tps, decode_tps)
};

// The whole reply, from its last event or from Reply::finish().
struct Completion {
  std::string text;
  std::optional<std::string> reasoning;
  std::vector<ToolCall> tool_calls;
  Named<FinishReason> finish_reason;
  std::optional<std::string> stop_string;  // The one that ended it, if the device answered.
  bool context_full = false;  // It ended at kLength because of the context, not of `max_tokens`.
  std::size_t dropped_messages = 0;
  bool is_private = false;  // A message that is made from it must be marked `private`.
  std::optional<std::uint64_t> seed;
  TokenUsage usage;
  WithJson<Timings> timings;
  std::string backend;
  WithJson<Route> route;
  SEDUM_JSON_MEMBERS(text, reasoning, tool_calls, finish_reason, stop_string, context_full,
                     dropped_messages, is_private, seed, usage, timings, backend, route)
};

// std::monostate stands for a kind of event that this header does not know.
using ChatEvent = std::variant<std::monostate, TextDelta, ReasoningDelta, Logprobs, ToolCallDelta,
                               WithJson<Restart>, Completion>;

inline ChatEvent parse_chat_event(const Event& event) {
  switch (event.kind) {
    case EventKind::kText:
      return TextDelta{event.data};
    case EventKind::kReasoning:
      return ReasoningDelta{event.data};
    case EventKind::kLogprobs:
      return parse<Logprobs>(event.data);
    case EventKind::kToolCall:
      return parse<ToolCallDelta>(event.data);
    case EventKind::kRestart:
      return parse<WithJson<Restart>>(event.data);
    case EventKind::kDone:
      return parse<Completion>(event.data);
    default:
      return {};
  }
}

// ---- Speech ----

// In seconds from the start of the sound.
struct TimeSpan {
  double start = 0;
  double end = 0;
  SEDUM_JSON_MEMBERS(start, end)
};

struct TimedWord : TimeSpan {
  std::string word;
  SEDUM_JSON_MEMBERS(word, start, end)
};

// Text that is final.
struct Segment : TimeSpan {
  std::string text;
  std::optional<std::string> language;
  std::optional<std::vector<WithJson<TimedWord>>> words;  // With `timestamps`.
  WithJson<Route> route;
  std::optional<double> no_speech;  // Whisper's probability that there was none.
  double compression_ratio = 0;     // Of the text. A high one shows repetition.
  SEDUM_JSON_MEMBERS(text, start, end, language, words, route, no_speech, compression_ratio)
};

// The text since the last segment, which may yet change.
struct PartialSegment {
  std::string text;
  double start = 0;  // Of its speech, in seconds.
  SEDUM_JSON_MEMBERS(text, start)
};

struct SpeechProgress {
  double audio_ms = 0;          // How much sound has been taken in.
  std::optional<double> share;  // Of a recording, from 0 to 1.
  SEDUM_JSON_MEMBERS(audio_ms, share)
};

struct TranscriptTimings {
  double total_ms = 0;
  SEDUM_JSON_MEMBERS(total_ms)
};

// From a transcription's last event, or from Reply::finish().
struct Transcript {
  std::optional<std::string> text;  // None for live sound, which could go on for ever.
  std::optional<std::string> language;
  double duration = 0;  // In seconds.
  Named<FinishReason> finish_reason;
  std::optional<std::string> damage;              // Why part of the file could not be read.
  WithJson<std::vector<TimeSpan>> untranscribed;  // Sound that may be speech, but gave no text.
  TranscriptTimings timings;
  WithJson<Route> route;
  SEDUM_JSON_MEMBERS(text, language, duration, finish_reason, damage, untranscribed, timings, route)
};

using SpeechEvent =
    std::variant<std::monostate, Segment, PartialSegment, SpeechProgress, Transcript>;

inline SpeechEvent parse_speech_event(const Event& event) {
  switch (event.kind) {
    case EventKind::kSegment:
      return parse<Segment>(event.data);
    case EventKind::kPartial:
      return parse<PartialSegment>(event.data);
    case EventKind::kProgress:
      return parse<SpeechProgress>(event.data);
    case EventKind::kDone:
      return parse<Transcript>(event.data);
    default:
      return {};
  }
}

}  // namespace v1
}  // namespace sedum
