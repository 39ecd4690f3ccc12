#include "commands/run_reply.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "cloud.h"
#include "failure.h"
#include "indexes.h"
#include "input.h"
#include "interrupt.h"
#include "output.h"

namespace sedum::cli {
namespace {

void add_sampling(const Sampling& sampling, Json& request) {
  const auto add = [&](const char* key, const auto& value) {
    if (value) request[key] = *value;
  };
  add("max_tokens", sampling.max_tokens);
  add("temperature", sampling.temperature);
  add("top_p", sampling.top_p);
  add("top_k", sampling.top_k);
  add("min_p", sampling.min_p);
  add("repetition_penalty", sampling.repetition_penalty);
  add("presence_penalty", sampling.presence_penalty);
  add("frequency_penalty", sampling.frequency_penalty);
  add("seed", sampling.seed);
  add("top_logprobs", sampling.logprobs);
  if (sampling.logprobs) request["logprobs"] = true;
  for (const std::string& stop : sampling.stop) {
    require_utf8(stop, "--stop");
    request["stop"].push_back(stop);
  }
  if (sampling.ignore_eos) request["ignore_eos"] = true;
  if (sampling.no_speculate) request["speculate"] = false;
  if (sampling.no_think) request["chat_template_kwargs"]["enable_thinking"] = false;
}

// A file may hold a list of tools, one tool, or an object with the list as `tools`.
Json read_tools(const std::string& path) {
  Json tools = read_json_file(path);
  if (!tools.is_object()) return tools;
  return tools.contains("tools") ? tools["tools"] : Json::array({tools});
}

Json read_structure(const Structure& structure) {
  Json keys = Json::object();
  if (structure.schema_path) {
    keys["response_format"] = {
        {"type", "json_schema"},
        {"json_schema", {{"schema", read_json_file(*structure.schema_path)}}}};
  } else if (structure.regex) {
    require_utf8(*structure.regex, "--regex");
    keys["response_format"] = {{"type", "regex"}, {"regex", *structure.regex}};
  } else if (structure.grammar_path) {
    keys["response_format"] = {{"type", "grammar"},
                               {"grammar", read_text_file(*structure.grammar_path)}};
  } else if (structure.any_json) {
    keys["response_format"] = {{"type", "json_object"}};
  }
  if (structure.tools_path) keys["tools"] = read_tools(*structure.tools_path);
  if (const std::optional<std::string>& choice = structure.tool_choice) {
    require_utf8(*choice, "--tool-choice");
    const bool is_mode = choice == "auto" || choice == "none" || choice == "required";
    keys["tool_choice"] =
        is_mode ? Json(*choice) : Json{{"type", "function"}, {"function", {{"name", *choice}}}};
  }
  return keys;
}

Json message_of(const Json& result) {
  Json message{{"role", "assistant"}, {"content", result.at("text")}};
  for (const Json& call : result.at("tool_calls")) {
    message["tool_calls"].push_back(
        {{"id", call.at("id")},
         {"type", "function"},
         {"function", {{"name", call.at("name")}, {"arguments", call.at("arguments")}}}});
    if (call.contains("extra_content"))
      message["tool_calls"].back()["extra_content"] = call["extra_content"];
  }
  return message;
}

std::optional<Index> open_grounding(const RunOptions& options) {
  if (!options.grounding.folder) return std::nullopt;
  // --quant is the chat model's.
  return open_index(*options.grounding.folder, {.name = options.grounding.model,
                                                .backend = options.model.backend,
                                                .threads = options.model.threads,
                                                .memory = options.model.memory});
}

// Sets reasoning and statistics apart from the answer.
void print_faint_note(std::string_view text) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool styled = notes_can_redraw() && (no_color == nullptr || *no_color == '\0');
  print_note(styled ? fmt::format("\x1b[2m{}\x1b[0m", harmless(text)) : harmless(text));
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

Responder::Responder(const RunOptions& options)
    : options_(options),
      structure_(read_structure(options.structure)),
      router_(make_router(options.cloud)),
      index_(open_grounding(options)),
      loaded_(load_model(options.model)),
      session_(loaded_.model, {.context = options.context}),
      is_private_(options.is_private),
      has_passages_(index_.has_value()) {
  if (options.session_path) open_session(*options.session_path);
  if (options.cloud.route == "cloud" && must_stay() && !is_private_) {
    throw Failure("passages from an index stay on this device; --share-passages lets them leave");
  }
  if (!options.image_paths.empty()) require_sight();
  const bool judges =
      !must_stay() && (options.cloud.route.empty() || options.cloud.route == "auto");
  if (router_ && judges) prepare_router(*router_, loaded_.model, options.cloud);
}

void Responder::open_session(const std::string& path) {
  // A new file is written now, so that a place that cannot be written to loses no reply.
  if (std::error_code code;
      !std::filesystem::exists(path, code) || std::filesystem::file_size(path, code) == 0) {
    save(restored_);
    return;
  }
  const std::string notes = session_.restore(path);
  if (notes.empty()) return;
  const Json saved = Json::parse(notes, nullptr, /*allow_exceptions=*/false);
  if (!saved.is_object() || !saved.value("messages", Json()).is_array()) {
    throw Failure("{} holds another program's notes, which saving would lose; choose another file",
                  path);
  }
  restored_ = saved["messages"];
  // Every request carries the whole conversation, so one private turn keeps it all here.
  is_private_ = is_private_ || saved.value("private", Json()) == true;
  has_passages_ = has_passages_ || saved.value("has_passages", Json()) == true;
}

bool Responder::must_stay() const {
  return is_private_ || (has_passages_ && !options_.grounding.may_leave);
}

void Responder::require_sight() const {
  if (loaded_.description.at("takes_images").get<bool>() || (router_ && !must_stay())) return;
  throw Failure("{} takes no images; choose a vision model from `sedum models`",
                options_.model.name);
}

// Gives the sources.
Json Responder::ground(Json& request) const {
  Json grounded =
      Json::parse(index_->ground(request.dump(), {.limit = options_.grounding.passages,
                                                  .may_share = options_.grounding.may_leave}));
  request = std::move(grounded.at("request"));
  if (grounded.at("sources").empty()) print_note("The index is empty, so no passage was given.\n");
  return grounded.at("sources");
}

// After an answer that a program is to read, they would spoil it.
void Responder::print_sources(const Json& sources) const {
  if (sources.empty()) return;
  std::string list = "\nSources:\n";
  for (std::size_t index = 0; index < sources.size(); ++index) {
    list += fmt::format("[{}] {}\n", index + 1, cite(sources[index]));
  }
  structure_.empty() ? print(list) : print_note(list);
}

void Responder::save(const Json& messages) {
  if (!options_.session_path) return;
  const Json notes{
      {"messages", messages}, {"private", is_private_}, {"has_passages", has_passages_}};
  session_.save(*options_.session_path, notes.dump());
}

void Responder::report_dropped(const Json& result) {
  const auto dropped = result.at("dropped_messages").get<std::size_t>();
  if (std::exchange(dropped_messages_, dropped) >= dropped) return;
  print_note(fmt::format("The oldest {} messages were left out, to fit the context of {} tokens.\n",
                         dropped, session_.context()));
}

Answer Responder::respond(Json request) {
  add_sampling(options_.sampling, request);
  request.update(structure_);
  if (options_.truncate) request["truncation"] = "auto";
  if (!options_.cloud.route.empty()) request["route"] = options_.cloud.route;
  request["private"] = must_stay();
  const Json sources = index_ ? ground(request) : Json::array();
  request["restart"] = options_.json;  // Then nothing is printed before the end.
  Reply reply =
      router_ ? router_->generate(session_, request.dump()) : session_.generate(request.dump());
  Json result = stream(reply);
  refresh(loaded_);
  if (index_) result["sources"] = sources;
  const bool cancelled = result.at("finish_reason") == "cancelled";

  report_dropped(result);
  if (options_.json) {
    print_report(result);
  } else if (!cancelled) {
    for (const Json& call : result.at("tool_calls")) {
      print_json({{"name", call.at("name")}, {"arguments", call.at("arguments")}});
    }
    print_sources(sources);
    print_statistics(result);
  }
  request["messages"].push_back(message_of(result));
  return {std::move(request["messages"]), cancelled};
}

Json Responder::stream(Reply& reply) const {
  const InterruptScope scope(InterruptScope::Repeat::kIsNoted, &reply);
  Display display;
  Json result;
  Json logprobs = Json::array();
  try {
    for (const auto& [kind, data] : reply) {
      if (kind == EventKind::kDone) result = Json::parse(data);
      if (kind == EventKind::kLogprobs) logprobs.push_back(Json::parse(data));
      if (kind == EventKind::kRestart) logprobs.clear();
      if (options_.json) continue;
      if (kind == EventKind::kText) display.show_answer(data);
      if (kind == EventKind::kReasoning && !options_.quiet) display.show_reasoning(data);
    }
  } catch (const Exception&) {
    display.end_line();
    throw;
  }
  display.end_line();
  if (options_.sampling.logprobs) result["logprobs"] = std::move(logprobs);
  return result;
}

void Responder::print_report(Json result) const {
  result["timings"]["load_ms"] = loaded_.load_ms;
  result["memory"] = Json::parse(describe_device()).at("memory");
  print_json(result);
}

void Responder::print_statistics(const Json& result) const {
  if (result.at("context_full").get<bool>()) {
    print_note("The reply stopped early because the context is full.\n");
  } else if (result.at("finish_reason") == "length" && !structure_.empty()) {
    print_note("The reply was cut off by --max-tokens, so it may be incomplete.\n");
  }
  if (options_.quiet) return;

  if (const Json& route = result.at("route"); router_) {
    const Json& confidence = route.at("confidence");
    print_faint_note(fmt::format(
        "[{}: {}{}]\n", route.at("served_by").get<std::string>(),
        route.at("reason").get<std::string>(),
        confidence.is_null() ? "" : fmt::format("; confidence {:.2f}", confidence.get<double>())));
  }
  if (result.at("backend") == "cloud") return;
  const Json& usage = result.at("usage");
  const Json& timings = result.at("timings");
  const auto cached = usage.at("cached_tokens").get<std::size_t>();
  print_faint_note(fmt::format(
      "[prompt: {} tokens{} at {:.0f}/s, first token: {:.0f} ms, reply: {} tokens at {:.1f}/s]\n",
      usage.at("prompt_tokens").get<std::size_t>(),
      cached > 0 ? fmt::format(" ({} cached)", cached) : "",
      timings.at("prefill_tps").get<double>(), timings.at("first_token_ms").get<double>(),
      usage.at("completion_tokens").get<std::size_t>(), timings.at("decode_tps").get<double>()));
}

}  // namespace sedum::cli
