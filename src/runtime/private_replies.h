// The replies that a session has given to private requests. A reply may quote what it was told, so
// a conversation that holds one is private even if the app has copied it without its mark.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>

namespace sedum {

// Safe from any thread. It keeps only hashes, and only a request with the same cache key can match
// one, so that nobody else can use it to confirm what a reply said.
class PrivateReplies {
 public:
  // `part` is a reply's text, or the id of one of its calls.
  void add(std::string_view cache_key, std::string_view part);
  bool contains(std::string_view cache_key, std::string_view part) const;

 private:
  mutable std::mutex mutex_;
  std::deque<std::uint64_t> hashes_;  // The oldest first.
};

}  // namespace sedum
