#include "capi/event_json.h"

#include <nlohmann/json.hpp>

#include "base/build.h"

namespace sedum::capi {
namespace {

template <typename T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

double seconds_of(std::uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

const char* name_of(FinishReason reason) {
  constexpr const char* kNames[] = {"stop", "length", "tool_calls", "content_filter", "cancelled"};
  return kNames[static_cast<std::size_t>(reason)];
}

Json json_of(const Route& route) {
  constexpr const char* kNames[] = {"device", "cloud", "both"};
  Json json{{"served_by", kNames[static_cast<std::size_t>(route.served_by)]},
            {"confidence", value_or_null(route.confidence)},
            {"reason", route.reason},
            {"code", route.code}};
  if (route.model) json["model"] = *route.model;
  if (!route.omitted.empty()) json["omitted"] = route.omitted;
  if (route.id) json["id"] = *route.id;
  if (route.sent) json["sent"] = *route.sent;
  return json;
}

Json json_of(const Logprobs::Entry& entry) {
  return {{"token", entry.text},
          {"bytes", entry.bytes},
          {"id", value_or_null(entry.id)},
          {"logprob", entry.logprob}};
}

Json json_of(const Logprobs& logprobs) {
  Json json = json_of(logprobs.chosen);
  Json& top = json["top_logprobs"] = Json::array();
  for (const Logprobs::Entry& entry : logprobs.top) top.push_back(json_of(entry));
  return json;
}

void add_extra_content(const std::string& extra_content, Json& call) {
  if (!extra_content.empty()) call["extra_content"] = parse_trusted_json(extra_content);
}

Json json_of(const ToolCallDelta& delta) {
  Json json{{"index", delta.index}};
  if (!delta.id.empty()) {
    json["id"] = delta.id;
    json["name"] = delta.name;
  }
  json["arguments"] = delta.arguments;
  add_extra_content(delta.extra_content, json);
  return json;
}

Json json_of(const Restart& restart) {
  return {{"code", restart.code}, {"reason", restart.reason}};
}

Json json_of(const ChatResult& result) {
  Json calls = Json::array();
  for (const Answer::Call& call : result.answer.calls) {
    calls.push_back({{"id", call.id}, {"name", call.name}, {"arguments", call.parsed_arguments()}});
    add_extra_content(call.extra_content, calls.back());
  }
  return {{"text", result.answer.text},
          {"reasoning", text_or_null(result.answer.reasoning)},
          {"tool_calls", std::move(calls)},
          {"finish_reason", name_of(result.answer.finish_reason)},
          {"stop_string", text_or_null(result.answer.stop_string)},
          {"context_full", result.is_context_full},
          {"dropped_messages", result.dropped_messages},
          {"private", result.is_private},
          {"seed", value_or_null(result.seed)},
          {"usage",
           {{"prompt_tokens", result.usage.prompt_tokens},
            {"cached_tokens", result.usage.cached_tokens},
            {"completion_tokens", result.usage.completion_tokens},
            {"guessed_tokens", result.usage.accepted_draft_tokens},
            {"forced_tokens", result.usage.forced_tokens}}},
          {"timings",
           {{"first_token_ms", result.timings.first_token_ms},
            {"prefill_ms", result.timings.prefill_ms},
            {"prefill_tps", result.timings.prefill_tokens_per_second},
            {"decode_tps", result.timings.decode_tokens_per_second}}},
          {"backend", result.backend},
          {"route", json_of(result.route)}};
}

Json json_of(const TranscriptSegment& segment) {
  Json json{{"text", segment.phrase.text},
            {"start", seconds_of(segment.phrase.start_ms)},
            {"end", seconds_of(segment.phrase.end_ms)},
            {"audio_ms", segment.audio_ms},
            {"language", text_or_null(segment.language)},
            {"compression_ratio", segment.compression_ratio},
            {"route", json_of(segment.route)}};
  if (segment.no_speech) json["no_speech"] = *segment.no_speech;
  for (const TimedText& word : segment.words) {
    json["words"].push_back({{"word", word.text},
                             {"start", seconds_of(word.start_ms)},
                             {"end", seconds_of(word.end_ms)}});
  }
  return json;
}

Json json_of(const PartialTranscript& partial) {
  return {{"text", partial.text},
          {"start", seconds_of(partial.start_ms)},
          {"audio_ms", partial.audio_ms}};
}

Json json_of(const AudioProgress& progress) {
  Json json{{"audio_ms", progress.audio_ms}};
  if (progress.share) json["share"] = *progress.share;
  return json;
}

Json json_of(const TranscriptResult& result) {
  Json untranscribed = Json::array();
  for (const TimedText& gap : result.untranscribed)
    untranscribed.push_back({{"start", seconds_of(gap.start_ms)}, {"end", seconds_of(gap.end_ms)}});
  return {{"text", value_or_null(result.text)},
          {"language", text_or_null(result.language)},
          {"duration", seconds_of(result.duration_ms)},
          {"finish_reason", name_of(result.finish_reason)},
          {"damage", text_or_null(result.damage)},
          {"untranscribed", std::move(untranscribed)},
          {"timings", {{"total_ms", result.total_ms}}},
          {"route", json_of(result.route)}};
}

// An alternative of Event that has no operator here does not compile.
struct EventWriter {
  template <typename Data>
  static WrittenEvent as_json(sedum_event_kind kind, const Data& data) {
    return {kind, dump_json(json_of(data))};
  }
  // For the events that only an optional part has.
  template <bool kIsBuilt, typename Data>
  static WrittenEvent as_json_if(sedum_event_kind kind, const Data& data) {
    return kIsBuilt ? as_json(kind, data) : WrittenEvent{kind};
  }

  WrittenEvent operator()(TextDelta& delta) { return {SEDUM_EVENT_TEXT, std::move(delta.text)}; }
  WrittenEvent operator()(ReasoningDelta& delta) {
    return {SEDUM_EVENT_REASONING, std::move(delta.text)};
  }
  WrittenEvent operator()(const Boxed<Logprobs>& box) {
    return as_json(SEDUM_EVENT_LOGPROBS, *box);
  }
  WrittenEvent operator()(const Boxed<ChatResult>& box) { return as_json(SEDUM_EVENT_DONE, *box); }
  WrittenEvent operator()(const Boxed<ToolCallDelta>& box) {
    return as_json_if<(kHasConstraints || kHasRouting)>(SEDUM_EVENT_TOOL_CALL, *box);
  }
  WrittenEvent operator()(const Boxed<Restart>& box) {
    return as_json_if<kHasRouting>(SEDUM_EVENT_RESTART, *box);
  }
  WrittenEvent operator()(const Boxed<TranscriptSegment>& box) {
    return as_json_if<kHasSpeech>(SEDUM_EVENT_SEGMENT, *box);
  }
  WrittenEvent operator()(const Boxed<PartialTranscript>& box) {
    return as_json_if<kHasSpeech>(SEDUM_EVENT_PARTIAL, *box);
  }
  WrittenEvent operator()(const AudioProgress& progress) {
    return as_json_if<kHasSpeech>(SEDUM_EVENT_PROGRESS, progress);
  }
  WrittenEvent operator()(const Boxed<TranscriptResult>& box) {
    return as_json_if<kHasSpeech>(SEDUM_EVENT_DONE, *box);
  }
};

}  // namespace

WrittenEvent write_event(Event event) { return std::visit(EventWriter(), event); }

}  // namespace sedum::capi
