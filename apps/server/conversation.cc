#include "server/conversation.h"

#include <fmt/format.h>
#include <httplib.h>

#include <algorithm>
#include <random>

#include "server/request_body.h"

namespace sedum::server {
namespace {

// The secret keeps a client from working out which identities would collide.
std::string digest_of(const Json& identity) {
  static const std::string kSecret = random_id();
  return base64(httplib::detail::sha1(kSecret + dump(identity)));
}

void hash_messages(const Json& messages, Conversation& conversation) {
  for (const Json& message : messages) {
    const Json& role = message["role"];
    const bool is_system = role == "system" || role == "developer";
    if (is_system && conversation.system_parts == conversation.parts.size())
      ++conversation.system_parts;
    const auto content = message.find("content");
    const std::hash<Json> hash;
    conversation.parts.push_back(hash(role) + (content == message.end() ? 0 : hash(*content)));
    conversation.is_private |= is_marked_private(message);
  }
}

// The last piece is left out unless it is the only one, since a longer prompt would fill it.
void hash_prompt(const Json& prompt, Conversation& conversation) {
  constexpr std::size_t kPieceBytes = 256;
  const std::string text = dump(prompt);
  for (std::size_t piece = 0; piece < std::max<std::size_t>(text.size() / kPieceBytes, 1);
       ++piece) {
    conversation.parts.push_back(std::hash<std::string_view>()(
        std::string_view(text).substr(piece * kPieceBytes, kPieceBytes)));
  }
}

}  // namespace

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

std::size_t Conversation::continues(const Conversation& earlier) const {
  if (cache_key != earlier.cache_key) return 0;
  const std::size_t shared = std::ranges::mismatch(parts, earlier.parts).in1 - parts.begin();
  // Any session can reuse what another computed, unless that is private. So only a private one is
  // worth taking for a change further back.
  const bool is_edit =
      shared > earlier.system_parts && (shared + 1 == earlier.parts.size() || earlier.is_private);
  return shared == earlier.parts.size() || is_edit ? shared : 0;
}

Conversation take_conversation(Json& body, const std::vector<Json>& prompts, const Sender& sender) {
  constexpr std::size_t kMaxNameBytes = 4096;
  if (prompts.empty() && sender.private_history.is_in(body["messages"], sender.bearer_token))
    body["private"] = true;
  Conversation conversation{.is_private = is_marked_private(body)};
  if (prompts.empty()) {
    hash_messages(body["messages"], conversation);
  } else {
    hash_prompt(prompts.back(), conversation);
  }

  Json identity = Json::array({base64(sender.bearer_token)});
  bool names_user = false;
  for (const char* key : {"user", "safety_identifier", "prompt_cache_key"}) {
    const std::string name = take_text(body, key);
    if (name.size() > kMaxNameBytes)
      throw ApiError::must_be(key, fmt::format("a string of up to {} bytes", kMaxNameBytes));
    identity.push_back(name);
    names_user |= !name.empty();
  }
  conversation.is_single_use = conversation.is_private && !names_user;
  conversation.cache_key = conversation.is_single_use ? random_id() : digest_of(identity);
  return conversation;
}

}  // namespace sedum::server
