// The replies that the server has given to private requests, so that it knows them when they
// return.
//
// A private reply carries a mark, but most frameworks rebuild the messages that they send back and
// drop it. Nor can the library's sessions help, since a private conversation's session is usually
// dropped with its request. So the server keeps a digest of each part of such a reply, and a later
// request that holds one is private too. A chance match only keeps a request on the device.
//
// The private request's own messages are not kept: a client could then confirm a guess at another's
// prompt by seeing where its own was served.
#pragma once

#include <cstdint>
#include <shared_mutex>
#include <string>
#include <vector>

#include "server/api_error.h"

namespace sedum::server {

// Safe from any thread. A digest matches only in a request with the same bearer token.
class PrivateHistory {
 public:
  // Whether any of these messages, in OpenAI's shape, holds a part of a private reply.
  bool is_in(const Json& messages, const std::string& bearer_token) const;
  void add(std::uint64_t digest, const std::string& bearer_token);

 private:
  bool contains(std::uint64_t salted) const;
  bool holds_reply(const Json& text, bool is_assistants, std::uint64_t salt) const;

  mutable std::shared_mutex mutex_;
  // Both are sorted. When the recent ones are full, they take the place of the older.
  std::vector<std::uint64_t> recent_;
  std::vector<std::uint64_t> older_;
};

// Adds one private reply to the history. It must be given each event before the client is.
class PrivateReplyRecorder {
 public:
  PrivateReplyRecorder(PrivateHistory& history, const std::string& bearer_token)
      : history_(history), bearer_token_(bearer_token) {}

  void add(const Event& event);
  // Adds texts that are too short to have been added yet, and is then ready for another reply.
  void finish();

 private:
  void extend(std::string& opening, std::string_view text);

  PrivateHistory& history_;
  const std::string& bearer_token_;
  // The openings of the answer and of the reasoning, without whitespace.
  std::string answer_;
  std::string reasoning_;
};

}  // namespace sedum::server
