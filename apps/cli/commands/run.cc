// `run`: puts the conversation together, and explains a memory ceiling that is too low for it.
#include <algorithm>
#include <filesystem>

#include "attachments.h"
#include "commands.h"
#include "commands/index.h"
#include "commands/run_reply.h"
#include "common/system.h"
#include "input.h"
#include "network.h"
#include "output.h"

namespace sedum::cli {
namespace {

std::string read_piped_input(const RunOptions& options) {
  if (input_is_terminal() || options.messages_path == "-") return "";
  std::string input = read_standard_input();
  if (options.raw) {
    require_utf8(input, "standard input");
    return input;
  }
  // So that `echo hi | sedum run MODEL` is the same as `sedum run MODEL hi`.
  input = clean_text(std::move(input), "standard input");
  input.erase(input.find_last_not_of('\n') + 1);
  return input;
}

// The input comes first, since small models heed an instruction best when it is last.
std::string read_prompt(const RunOptions& options) {
  const std::string argument = options.prompt.value_or("");
  require_utf8(argument, "the prompt");
  std::string prompt = read_piped_input(options);
  const MemoryReservation while_growing(2 * prompt.size());
  if (!prompt.empty() && !argument.empty() && !options.raw) prompt += "\n\n";
  prompt += argument;
  return prompt;
}

// They are counted as they are read, since the next may not fit beside them.
Json read_attachments(const RunOptions& options, const Conversation& conversation,
                      MemoryReservation& reservation) {
  Json attachments = Json::array();
  for (const std::string& path : options.image_paths) {
    attachments.push_back(conversation.read_image(path));
    reservation.resize(held_bytes(attachments));
  }
  for (const std::string& path : options.sound_paths) {
    attachments.push_back(read_sound_part(path));
    reservation.resize(held_bytes(attachments));
  }
  return attachments;
}

void ask(const RunOptions& options, Conversation& conversation) {
  MemoryReservation reservation;
  Json attachments = read_attachments(options, conversation, reservation);
  std::string prompt = read_prompt(options);
  if (prompt.empty() && (!options.messages_path || !attachments.empty())) {
    throw UsageError("the prompt is empty; give one as an argument, or pipe it in");
  }
  reservation.resize(0);
  if (options.raw) {
    conversation.set_raw_prompt(std::move(prompt));
  } else if (!prompt.empty()) {
    conversation.add(user_message(std::move(prompt), std::move(attachments)));
  }
}

// About the size of the request as JSON text, which is known even if its parts could not be read.
std::size_t request_bytes(const RunOptions& options) {
  const auto size_of = [](const std::string& path) -> std::size_t {
    std::error_code code;
    const std::size_t size = std::filesystem::file_size(native_path(path), code);
    return code ? 0 : size;
  };
  std::size_t bytes = standard_input_bytes();
  if (options.messages_path) bytes += size_of(*options.messages_path);
  if (options.session_path) bytes += SessionFile::notes_bytes(*options.session_path);
  if (embeds_images(options)) {
    for (const std::string& path : options.image_paths) bytes += size_of(path) / 3 * 4;
  }
  for (const std::string& path : options.sound_paths) bytes += size_of(path) / 3 * 4;
  return bytes;
}

// Asks the library about the request. The model's scratch stays untouched, so the request can be
// rendered in that room without the process growing past the user's ceiling.
RenderedPrompt render_request(const RunOptions& options, const Model& model, const ModelInfo& info,
                              Conversation& conversation) {
  constexpr std::uint64_t kProcessBytes = 16 * kMebibyte;  // Code, stacks and the model's tables.
  constexpr std::uint64_t kLeastRoom = 8 * kMebibyte;
  const std::uint64_t least = kProcessBytes + kLeastRoom + reserve_for_cloud(options.cloud);
  RunOptions trial = options;
  trial.model.memory = info.overhead_bytes + std::max(options.model.memory, least) - kProcessBytes;
  set_memory_ceiling(trial.model.memory);
  const std::optional<Index> index = open_grounding(trial);
  if (index) conversation.ground(*index);
  return parse<RenderedPrompt>(model.render(conversation.request().text));
}

// A refusal names a ceiling for the one step that it refused, such as opening the model. This gives
// one for the whole run, or zero if it can find out no more. `unanswered` is the conversation, if
// all of it has been read and no reply has been started.
std::uint64_t ceiling_for_run(const RunOptions& options, Conversation* unanswered) {
  constexpr std::size_t kCopiesToParse = 3;
  constexpr std::size_t kShortChatTokens = 320;
  const std::size_t parsing_bytes = kCopiesToParse * request_bytes(options);
  std::uint64_t estimate = 0;
  try {
    const Model model = open_to_measure(options.model);
    const auto info = parse<ModelInfo>(model.describe());
    const std::uint64_t for_cloud = reserve_for_cloud(options.cloud);
    // A session that was restored holds its KV cache already while the request is parsed.
    const auto ceiling_with = [&](std::size_t tokens) {
      tokens = std::min(std::max(tokens, options.context), info.context_length);
      return for_cloud + ceiling_to_read(info, parsing_bytes) + session_bytes(info, tokens);
    };
    const std::uint64_t left = options.model.memory - std::min(options.model.memory, for_cloud);
    estimate = std::max(ceiling_with(kShortChatTokens),
                        for_cloud + ceiling_for_unread(info, parsing_bytes, left));
    if (unanswered == nullptr) return estimate;
    const RenderedPrompt prompt = render_request(options, model, info, *unanswered);
    return std::max(prompt.least_ceiling_bytes, ceiling_with(prompt.tokens.size()));
  } catch (const Exception&) {
    return estimate;
  }
}

void start_chat(const RunOptions& options, Conversation& conversation) {
  MemoryReservation reservation;
  Json attachments = read_attachments(options, conversation, reservation);
  conversation.continue_saved();
  Responder responder(options, conversation);
  reservation.resize(0);
  chat(responder, conversation, std::move(attachments));
}

}  // namespace

void run(const RunOptions& options) {
  set_memory_ceiling(options.model.memory);
  const bool chats =
      !options.prompt && !options.messages_path && !options.raw && input_is_terminal();
  std::optional<Conversation> conversation;
  Conversation* unanswered = nullptr;
  try {
    conversation.emplace(options, Conversation::Settings{.truncates = chats || options.truncate});
    if (chats) return start_chat(options, *conversation);
    ask(options, *conversation);
    conversation->continue_saved();
    unanswered = &*conversation;
    Responder responder(options, *conversation);
    unanswered = nullptr;
    if (!responder.respond()) throw Failure("interrupted");
    responder.save();
  } catch (const Exception& error) {
    if (!is_ceiling_refusal(error)) throw;
    if (unanswered == nullptr) conversation.reset();
    const std::uint64_t needed = ceiling_for_run(options, unanswered);
    if (needed <= error.needed_ceiling()) throw;
    throw ceiling_too_low(options.model.memory, needed);
  }
}

}  // namespace sedum::cli
