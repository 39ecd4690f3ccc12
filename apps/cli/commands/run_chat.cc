// The chat on a terminal that `run` holds when it is given no prompt.
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "attachments.h"
#include "commands/run_reply.h"
#include "common/system.h"
#include "input.h"
#include "line_editor.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

constexpr std::string_view kQuotes = R"(""")";
constexpr std::string_view kImageCommand = "/image ";
constexpr std::string_view kAudioCommand = "/audio ";
constexpr std::string_view kHelp =
    "  /image FILE   Add a picture to the next message\n"
    "  /audio FILE   Add a sound to the next message\n"
    "  /clear        Start a new conversation\n"
    "  /exit         Leave, as Ctrl-D does\n"
    "  \"\"\"           Begin or end a message of several lines\n"
    "  Ctrl-C        Stop the reply, or discard the line\n";

// Nothing at the end of input. Ctrl-C gives an empty message.
std::optional<std::string> read_message(const LineReader& read_line) {
  const InterruptScope scope(InterruptScope::Repeat::kIsNoted);
  const auto abandoned = []() -> std::optional<std::string> {
    if (!InterruptScope::interrupted()) return std::nullopt;
    print_note("\n(Ctrl-D or /exit leaves.)\n");
    return "";
  };

  std::optional<std::string> line = read_line("> ");
  if (!line) return abandoned();
  if (!line->starts_with(kQuotes)) return line;

  std::string message = line->substr(kQuotes.size());
  while (!message.ends_with(kQuotes)) {
    line = read_line("| ");
    if (!line) return abandoned();
    message += (message.empty() ? "" : "\n") + *line;
  }
  message.resize(message.size() - kQuotes.size());
  if (message.ends_with('\n')) message.pop_back();
  return message;
}

// A turn that fails, or is stopped before its first word, leaves the conversation as it was.
void take_turn(Responder& responder, Conversation& conversation, Json message) {
  std::size_t kept = conversation.messages().size();
  try {
    conversation.add(std::move(message));
    const bool is_finished = responder.respond();
    if (!is_finished) print_note("\n(Stopped.)\n");
    if (is_finished || !conversation.messages().back().value("content", "").empty()) {
      kept = conversation.messages().size();
      responder.save();
    }
  } catch (const Exception& error) {
    print_failure(error.what());
  }
  conversation.keep_first(kept);
}

// As a shell would read it, since a terminal quotes or escapes a file that is dropped on it.
std::string typed_path(std::string_view typed) {
  typed.remove_prefix(std::min(typed.find_first_not_of(' '), typed.size()));
  typed = typed.substr(0, typed.find_last_not_of(' ') + 1);
  if (std::error_code code; std::filesystem::exists(native_path(std::string(typed)), code))
    return std::string(typed);
  if (typed.size() > 1 && (typed[0] == '"' || typed[0] == '\'') && typed.back() == typed[0]) {
    return std::string(typed.substr(1, typed.size() - 2));
  }
  if (std::filesystem::path::preferred_separator == '\\') return std::string(typed);
  const char* home = std::getenv("HOME");
  const bool is_at_home = home != nullptr && typed.starts_with("~/");
  std::string path = is_at_home ? home : "";
  for (std::size_t at = is_at_home ? 1 : 0; at < typed.size(); ++at) {
    if (typed[at] == '\\' && at + 1 < typed.size()) ++at;
    path += typed[at];
  }
  return path;
}

void attach(const Responder& responder, const Conversation& conversation,
            const std::string& command, Json& attachments, MemoryReservation& reservation) {
  const bool is_image = (command + " ").starts_with(kImageCommand);
  const std::string path =
      typed_path((command + " ").substr((is_image ? kImageCommand : kAudioCommand).size()));
  if (path.empty()) {
    return print_failure(is_image ? "name the picture, as in /image photo.jpg"
                                  : "name the sound, as in /audio note.wav");
  }
  try {
    is_image ? responder.require_vision() : responder.require_hearing();
    Json part = is_image ? conversation.read_image(path) : read_sound_part(path);
    reservation.resize(held_bytes(attachments) + held_bytes(part));
    attachments.push_back(std::move(part));
    print_note("(It goes with your next message.)\n");
  } catch (const std::runtime_error& error) {
    print_failure(error.what());
  }
}

bool is_valid(const std::string& message) {
  try {
    require_utf8(message, "the message");
    return true;
  } catch (const Failure& error) {
    print_failure(error.what());
    return false;
  }
}

}  // namespace

void chat(Responder& responder, Conversation& conversation, Json attachments) {
  if (!responder.model_info().has_chat_template) {
    throw Failure("the model has no chat template; give it a prompt to continue, with --raw");
  }
  // A Ctrl-C that just misses the end of a reply must not end the chat.
  const InterruptScope scope(InterruptScope::Repeat::kIsNoted);
  const LineReader read_line = open_line_editor();
  MemoryReservation attachments_reservation(held_bytes(attachments));
  print_note("Type a message, or /help.\n");

  while (const std::optional<std::string> message = read_message(read_line)) {
    if (*message == "/exit" || *message == "/quit" || *message == "/bye") return;
    if (*message == "/help") {
      print_note(kHelp);
    } else if (*message == "/clear") {
      conversation.clear();
      attachments.clear();
      attachments_reservation.resize(0);
      print_note("(New conversation.)\n");
    } else if ((*message + " ").starts_with(kImageCommand) ||
               (*message + " ").starts_with(kAudioCommand)) {
      attach(responder, conversation, *message, attachments, attachments_reservation);
    } else if (message->find_first_not_of(" \t\n") != std::string::npos && is_valid(*message)) {
      attachments_reservation.resize(0);
      take_turn(responder, conversation,
                user_message(*message, std::exchange(attachments, Json::array())));
    }
  }
  print_note("\n");
}

}  // namespace sedum::cli
