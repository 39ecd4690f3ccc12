#include "commands/run_conversation.h"

#include <algorithm>

#include "attachments.h"
#include "input.h"
#include "output.h"

namespace sedum::cli {
namespace {

// A file may hold a list of tools, one tool, or an object with the list as `tools`.
Json read_tools(const std::string& path) {
  Json tools = read_json_file(path);
  if (!tools.is_object()) return tools;
  return tools.contains("tools") ? tools["tools"] : Json::array({tools});
}

// Any `response_format`, `tools` and `tool_choice`. It reads the files that they name.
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

bool is_system_message(const Json& message) {
  return message.contains("role") && message["role"] == "system";
}

Json read_messages(const std::string& path) {
  Json messages = read_json_file(path);
  if (messages.is_object() && messages.size() == 1 && messages.contains("messages")) {
    return std::move(messages["messages"]);
  }
  return messages;
}

// The messages that come before the prompt.
Json opening_messages(const RunOptions& options) {
  Json messages = options.messages_path ? read_messages(*options.messages_path) : Json::array();
  if (!messages.is_array()) {
    throw Failure(R"({} must hold a list of messages, like [{{"role": "user", "content": "Hi"}}])",
                  *options.messages_path);
  }
  if (!options.system) return messages;

  require_utf8(*options.system, "--system");
  if (!messages.empty() && is_system_message(messages[0])) {
    throw Failure("{} has a system message already; leave out --system", *options.messages_path);
  }
  messages.insert(messages.begin(), Json{{"role", "system"}, {"content", *options.system}});
  return messages;
}

}  // namespace

// A handle means nothing to a later run or to a cloud.
bool embeds_images(const RunOptions& options) {
  return options.session_path || !options.cloud.url.empty();
}

Conversation::Conversation(const RunOptions& options, Settings settings)
    : options_(options), keys_(read_structure(options.structure)), has_structure_(!keys_.empty()) {
  add_sampling(options.sampling, keys_);
  if (settings.truncates) keys_["truncation"] = "auto";
  if (!options.cloud.route.empty()) keys_["route"] = options.cloud.route;
  if (options.adapter_folder) keys_["adapter"] = kAdapterName;
  keys_["restart"] = options.json;  // Then nothing is printed before the end.
  // These are set later, and an object copies its values when it gains a key.
  for (const char* key : {"private", "prompt", "messages"}) keys_[key] = nullptr;
  notes_ = {.messages = opening_messages(options),
            .is_private = options.is_private,
            .has_passages = options.grounding.folder.has_value()};
  notes_.is_private |=
      std::any_of(notes_.messages.begin(), notes_.messages.end(), is_marked_private);
  update_reservation();
}

void Conversation::continue_saved() {
  if (!options_.session_path) return;
  SessionFile::Notes saved = file_.emplace(*options_.session_path).read_notes();
  // --messages starts afresh. Its messages may be the saved ones, so it does not lift their
  // privacy.
  notes_.is_private = notes_.is_private || saved.is_private;
  notes_.has_passages = notes_.has_passages || saved.has_passages;
  if (options_.messages_path) return;

  auto& earlier = saved.messages.get_ref<Json::array_t&>();
  auto& given = notes_.messages.get_ref<Json::array_t&>();
  // If only passages made these private, --share-passages lets them leave.
  if (saved.has_passages && !saved.is_private && options_.grounding.may_leave) {
    for (Json& message : earlier) {
      if (is_marked_private(message)) message.erase("private");
    }
  }
  if (options_.system) std::erase_if(earlier, is_system_message);
  given.insert(given.begin() + (options_.system ? 1 : 0), std::move_iterator(earlier.begin()),
               std::move_iterator(earlier.end()));
  update_reservation();
}

void Conversation::restore(Session& session) const {
  if (file_) file_->restore(session);
}

void Conversation::save(Session& session) {
  if (file_) file_->save(session, notes_);
}

void Conversation::add(Json message) {
  notes_.messages.push_back(std::move(message));
  update_reservation();
}

void Conversation::keep_first(std::size_t count) {
  notes_.messages.get_ref<Json::array_t&>().resize(count);
  update_reservation();
}

void Conversation::clear() {
  keep_first(!notes_.messages.empty() && is_system_message(notes_.messages[0]) ? 1 : 0);
  release_images();
}

void Conversation::set_raw_prompt(std::string prompt) {
  keys_["prompt"] = std::move(prompt);
  update_reservation();
}

WithJson<std::vector<SearchHit>> Conversation::ground(const Index& index) {
  Json& messages = notes_.messages;
  const auto question = std::find_if(messages.rbegin(), messages.rend(), [](const Json& message) {
    return message.contains("role") && message["role"] == "user";
  });
  Json alone{{"messages", Json::array()}};
  if (question != messages.rend()) alone["messages"].push_back(*question);
  auto grounded = parse<GroundedRequest>(index.ground(
      dump_reserved(alone).text,
      {.limit = options_.grounding.passages, .may_share = options_.grounding.may_leave}));
  *question = std::move(grounded.request.at("messages").at(0));
  update_reservation();
  return grounded.sources;
}

Json Conversation::read_image(const std::string& path) const {
  return read_image_part(path, embeds_images(options_) ? ImageUrl::kData : ImageUrl::kHandle);
}

bool Conversation::must_stay_on_device() const { return notes_.is_private || keeps_passages(); }

ReservedText Conversation::request() {
  keys_["private"] = must_stay_on_device();
  if (options_.raw) return dump_reserved(keys_);
  return dump_with_messages(keys_, notes_.messages);
}

void Conversation::update_reservation() {
  reservation_.resize(held_bytes(keys_) + held_bytes(notes_.messages));
}

}  // namespace sedum::cli
