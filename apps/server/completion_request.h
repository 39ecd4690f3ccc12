// A request for a completion, whichever dialect it came in.
//
// Each dialect rewrites its own keys as those of OpenAI's chat completions, which are also the
// library's, and leaves the rest. So Sedum's own keys, and all checks, are the same on every route.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/conversation.h"
#include "server/server.h"

namespace sedum::server {

enum class Endpoint { kChat, kText };

struct CompletionRequest {
  Endpoint endpoint;
  std::string model;
  std::string adapter;
  bool only_opens_model = false;  // It asks for no reply, as an empty one does of Ollama.
  bool streams = false;
  bool streams_usage = false;
  bool echoes = false;
  bool has_images = false;
  bool has_sound = false;
  std::size_t samples = 1;    // For each prompt.
  std::size_t choices = 1;    // In all.
  std::vector<Json> prompts;  // Of a text completion.
  std::string route;          // As the request states it, or empty.
  std::optional<std::uint64_t> seed;
  std::optional<std::size_t> max_tokens;
  std::optional<double> keep_alive;  // Seconds for which the model stays open afterwards.
  std::vector<std::string> ignored_keys;
  Conversation conversation;
  // The library's request, as text, since it may hold megabytes of images and must not be copied
  // for each choice. The first `shared_bytes` are the same for all of them.
  std::string text;
  std::size_t shared_bytes = 0;

  // Valid until the next call.
  std::string_view for_choice(std::size_t index, std::string_view chosen_route);
};

// These throw an ApiError.
CompletionRequest read_request(Endpoint endpoint, Json body, const Sender& sender);
// The server's "local" cannot be overridden. Its other routes are for requests that state none.
std::string choose_route(const std::string& asked, const Options& options);

}  // namespace sedum::server
