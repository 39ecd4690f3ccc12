#include "commands/run_reply.h"

#include <fmt/format.h>

#include <cstdlib>

#include "commands/index.h"
#include "network.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

Json message_of(const Completion& done) {
  Json message{{"role", "assistant"}, {"content", done.text}};
  if (done.is_private) message["private"] = true;
  for (const ToolCall& call : done.tool_calls)
    message["tool_calls"].push_back(tool_call_json(call, call.arguments));
  return message;
}

// Sets reasoning and statistics apart from the answer.
void print_faint_note(std::string_view text) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool styled = notes_can_redraw() && (no_color == nullptr || *no_color == '\0');
  print_note(styled ? fmt::format("\x1b[2m{}\x1b[0m", escape_controls(text))
                    : escape_controls(text));
}

// Streams the answer to standard output and the reasoning to standard error, and leaves both at
// the start of a line however the reply ends.
class Display {
 public:
  Display() = default;
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display() {
    if (in_reasoning_) print_note("\n");
  }

  void show_reasoning(std::string_view piece) {
    print_faint_note(piece);
    in_reasoning_ = true;
  }

  void show_answer(std::string_view piece) {
    if (std::exchange(in_reasoning_, false)) print_note("\n\n");
    print(piece);
    if (!piece.empty()) line_open_ = !piece.ends_with('\n');
  }

  void end_line() {
    if (std::exchange(line_open_, false)) print("\n");
  }

 private:
  bool in_reasoning_ = false;
  bool line_open_ = false;
};

}  // namespace

Responder::Responder(const RunOptions& options, Conversation& conversation)
    : options_(options),
      conversation_(conversation),
      router_(make_router(options.cloud)),
      index_(open_grounding(options)),
      loaded_(load_with_draft(options.model, options.context)),
      session_(loaded_.model, {.context = options.context}) {
  if (options.adapter_folder) loaded_.model.add_adapter(kAdapterName, *options.adapter_folder);
  conversation_.restore(session_);
  if (options.cloud.route == "cloud" && conversation_.keeps_passages()) {
    throw Failure("passages from an index stay on this device; --share-passages lets them leave");
  }
  if (!options.image_paths.empty()) require_vision();
  if (!options.sound_paths.empty()) require_hearing();
  const bool may_hand_off = !conversation_.must_stay_on_device() && !options.adapter_folder &&
                            (options.cloud.route.empty() || options.cloud.route == "auto");
  const bool wants_confidence = options.cloud.wants_confidence || options.cloud.url.empty();
  if (!router_ || !(may_hand_off || wants_confidence)) return;
  prepare_router(*router_, loaded_.model, options.cloud);
  const CalibrationState state = parse<RouterInfo>(router_->describe()).calibrations.at(0);
  if (options.quiet || state.ready) return;
  print_faint_note(fmt::format("[no confidence yet: {}; `sedum calibrate MODEL` does it now]\n",
                               state.problem.value_or("the model is calibrated while it is idle")));
}

void Responder::require_vision() const {
  if (loaded_.info.takes_images ||
      (!options_.cloud.url.empty() && !conversation_.must_stay_on_device()))
    return;
  throw Failure("{} takes no images; choose a vision model from `sedum models`",
                options_.model.name);
}

void Responder::require_hearing() const {
  if (loaded_.info.takes_sound) return;
  throw Failure("{} takes no sound; choose Gemma 4, or use `sedum transcribe`",
                options_.model.name);
}

// After an answer that a program is to read, they would spoil it.
void Responder::print_sources(const std::vector<SearchHit>& sources) const {
  if (sources.empty()) return;
  std::string list = "\nSources:\n";
  for (std::size_t index = 0; index < sources.size(); ++index) {
    list += fmt::format("[{}] {}\n", index + 1, cite(sources[index]));
  }
  conversation_.has_structure() ? print_note(list) : print(list);
}

void Responder::report_dropped(const Completion& done) {
  const std::size_t dropped = done.dropped_messages;
  if (std::exchange(dropped_messages_, dropped) >= dropped) return;
  print_note(fmt::format("The oldest {} messages were left out, to fit the context of {} tokens.\n",
                         dropped, session_.context()));
}

bool Responder::respond() {
  WithJson<std::vector<SearchHit>> sources;
  if (index_) sources = conversation_.ground(*index_);
  if (index_ && sources.empty()) print_note("The index is empty, so no passage was given.\n");
  Reply reply = [&] {
    const ReservedText request = conversation_.request();
    return router_ ? router_->generate(session_, request.text) : session_.generate(request.text);
  }();
  ReservedText logprobs;  // They stay text, which takes a tenth of the memory of parsed JSON.
  WithJson<Completion> done = stream(reply, logprobs);
  refresh(loaded_);
  if (index_) done.json["sources"] = sources.json;
  const bool cancelled = done.finish_reason == FinishReason::kCancelled;

  report_dropped(done);
  if (options_.json) {
    print_report(std::move(done.json), logprobs.text);
  } else if (!cancelled) {
    for (const ToolCall& call : done.tool_calls) {
      print_json({{"name", call.name}, {"arguments", call.arguments}});
    }
    print_sources(sources);
    print_statistics(done);
  }
  if (!options_.raw) conversation_.add(message_of(done));
  return !cancelled;
}

WithJson<Completion> Responder::stream(Reply& reply, ReservedText& logprobs) const {
  const InterruptScope scope(InterruptScope::Repeat::kIsNoted, &reply);
  Display display;
  WithJson<Completion> done;
  try {
    for (const auto& [kind, data] : reply) {
      if (kind == EventKind::kDone) done = parse<WithJson<Completion>>(data);
      if (kind == EventKind::kLogprobs) {
        // A string that grows is held twice for a moment.
        logprobs.reservation.resize(2 * (logprobs.text.size() + data.size()));
        logprobs.text.append(logprobs.text.empty() ? "" : ",").append(data);
      }
      if (kind == EventKind::kRestart) logprobs.text.clear();
      if (options_.json) continue;
      if (kind == EventKind::kText) display.show_answer(data);
      if (kind == EventKind::kReasoning && !options_.quiet) display.show_reasoning(data);
    }
  } catch (const Exception&) {
    display.end_line();
    throw;
  }
  display.end_line();
  return done;
}

void Responder::print_report(Json result, std::string_view logprobs) const {
  add_process_figures(loaded_, result);
  if (!options_.sampling.logprobs) return print_json(result);
  std::string start = dump(result);
  start.back() = ',';
  print(start + R"("logprobs":[)");
  print(logprobs);
  print("]}\n");
}

void Responder::print_statistics(const Completion& done) const {
  if (done.context_full) {
    print_note("The reply stopped early because the context is full.\n");
  } else if (done.finish_reason == FinishReason::kLength && conversation_.has_structure()) {
    print_note("The reply was cut off by --max-tokens, so it may be incomplete.\n");
  }
  if (options_.quiet) return;

  if (const Route& route = done.route; router_) {
    print_faint_note(
        fmt::format("[{}: {}{}]\n", route.served_by.name, route.reason,
                    route.confidence ? fmt::format("; confidence {:.2f}", *route.confidence) : ""));
  }
  if (done.backend == "cloud") return;
  const TokenUsage& usage = done.usage;
  print_faint_note(fmt::format(
      "[prompt: {} tokens{} at {:.0f}/s, first token: {:.0f} ms, reply: {} tokens at {:.1f}/s]\n",
      usage.prompt_tokens,
      usage.cached_tokens > 0 ? fmt::format(" ({} cached)", usage.cached_tokens) : "",
      done.timings.prefill_tps, done.timings.first_token_ms, usage.completion_tokens,
      done.timings.decode_tps));
}

}  // namespace sedum::cli
