#include "server/private_history.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "server/request_body.h"

namespace sedum::server {
namespace {

// A text is known by its opening, so that it is found even if the client stopped its stream or
// quoted it in a longer message. Whitespace does not count, since clients trim and join texts.
constexpr std::size_t kOpeningBytes = 64;
// Every later reply in a private conversation is added too, so old digests can be forgotten.
constexpr std::size_t kDigestsPerGeneration = 16384;

bool is_whitespace(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

// Rabin and Karp's hash of the last kOpeningBytes that were added.
class RollingHash {
 public:
  void add(char byte) {
    const auto entering = static_cast<unsigned char>(byte);
    const unsigned char leaving = std::exchange(window_[count_++ % kOpeningBytes], entering);
    value_ = value_ * kBase + entering - leaving * kLeavingWeight;
  }
  std::uint64_t value() const { return value_; }
  std::size_t count() const { return count_; }

 private:
  static constexpr std::uint64_t kBase = 0x9E3779B97F4A7C15;
  static constexpr std::uint64_t kLeavingWeight = [] {
    std::uint64_t power = 1;
    for (std::size_t index = 0; index < kOpeningBytes; ++index) power *= kBase;
    return power;
  }();

  std::array<unsigned char, kOpeningBytes> window_{};
  std::size_t count_ = 0;
  std::uint64_t value_ = 0;
};

std::uint64_t digest_of_opening(std::string_view opening) {
  RollingHash hash;
  for (const char byte : opening) hash.add(byte);
  return hash.value();
}

std::uint64_t digest_of_text(std::string_view text) { return std::hash<std::string_view>()(text); }

// Ollama's client and OpenAI's `function_call` drop a call's id, so it is known by its content too.
// Clients write the arguments out again, with their own spacing, escapes and order of keys, so the
// digest is of their parsed form, with its bytes sorted.
std::uint64_t digest_of_call(std::string_view name, const Json& arguments) {
  std::string bytes = arguments.is_string() ? arguments.get<std::string>() : dump(arguments);
  JsonTextSize size;
  size.add(bytes);
  const JsonLimits limits{.bounds_work = true};
  const MemoryReservation memory(size.parsing_bytes(limits));
  try {
    bytes = dump(parse_untrusted(bytes, limits));
  } catch (const BadJson&) {
    return digest_of_text(bytes);  // The arguments of a call that was cut off are only text.
  }
  std::ranges::sort(bytes);
  return digest_of_text(bytes.append(name));
}

}  // namespace

bool PrivateHistory::contains(std::uint64_t salted) const {
  return std::ranges::binary_search(recent_, salted) || std::ranges::binary_search(older_, salted);
}

// A reply that is shorter than an opening counts only as the whole of an assistant's text.
bool PrivateHistory::holds_reply(const Json& text, bool is_assistants, std::uint64_t salt) const {
  if (!text.is_string()) return false;
  RollingHash hash;
  for (const char byte : text.get_ref<const std::string&>()) {
    if (is_whitespace(byte)) continue;
    hash.add(byte);
    if (hash.count() >= kOpeningBytes && contains(hash.value() + salt)) return true;
  }
  return is_assistants && hash.count() > 0 && contains(hash.value() + salt);
}

bool PrivateHistory::is_in(const Json& messages, const std::string& bearer_token) const {
  const std::shared_lock lock(mutex_);
  if (recent_.empty()) return false;
  const std::uint64_t salt = digest_of_text(bearer_token);
  const auto is_known_id = [&](const Json& id) {
    return id.is_string() && contains(digest_of_text(id.get_ref<const std::string&>()) + salt);
  };
  const auto is_known_call = [&](const Json& call) {
    const Json& function = field(call, "function");
    const auto* name = field(function, "name").get_ptr<const std::string*>();
    return is_known_id(field(call, "id")) ||
           (name != nullptr &&
            contains(digest_of_call(*name, field(function, "arguments")) + salt));
  };
  return std::any_of(messages.begin(), messages.end(), [&](const Json& message) {
    const bool is_assistants = field(message, "role") == "assistant";
    const auto is_known_text = [&](const Json& part) {
      return holds_reply(part.is_object() ? field(part, "text") : part, is_assistants, salt);
    };
    // Iterating over a string visits that string.
    const Json& content = field(message, "content");
    const Json& calls = field(message, "tool_calls");
    return std::any_of(content.begin(), content.end(), is_known_text) ||
           is_known_text(field(message, "reasoning_content")) ||
           is_known_id(field(message, "tool_call_id")) ||
           std::any_of(calls.begin(), calls.end(), is_known_call);
  });
}

void PrivateHistory::add(std::uint64_t digest, const std::string& bearer_token) {
  const std::uint64_t salted = digest + digest_of_text(bearer_token);
  const std::lock_guard lock(mutex_);
  if (std::ranges::binary_search(recent_, salted)) return;
  if (recent_.size() == kDigestsPerGeneration) older_ = std::exchange(recent_, {});
  recent_.insert(std::ranges::lower_bound(recent_, salted), salted);
}

void PrivateReplyRecorder::extend(std::string& opening, std::string_view text) {
  for (const char byte : text) {
    if (opening.size() == kOpeningBytes) return;
    if (!is_whitespace(byte)) opening += byte;
    if (opening.size() == kOpeningBytes) history_.add(digest_of_opening(opening), bearer_token_);
  }
}

void PrivateReplyRecorder::add(const Event& event) {
  if (event.kind == EventKind::kText) extend(answer_, event.data);
  if (event.kind == EventKind::kReasoning) extend(reasoning_, event.data);
  if (event.kind == EventKind::kToolCall) {
    const std::optional<std::string> id = parse<ToolCallDelta>(event.data).id;
    if (id) history_.add(digest_of_text(*id), bearer_token_);
  }
  if (event.kind != EventKind::kDone) return;
  for (const ToolCall& call : parse<Completion>(event.data).tool_calls)
    history_.add(digest_of_call(call.name, call.arguments), bearer_token_);
  finish();
}

void PrivateReplyRecorder::finish() {
  for (std::string* opening : {&answer_, &reasoning_}) {
    if (!opening->empty()) history_.add(digest_of_opening(*opening), bearer_token_);
    opening->clear();
  }
}

}  // namespace sedum::server
