// Snapshots: states that a model's sessions can start from, with the tokens that led to them.
// They share their memory with the sessions that made them, and any of them can be dropped at any
// time.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "runtime/cache_scope.h"

namespace sedum {

struct Snapshot {
  std::vector<Token> tokens;
  std::shared_ptr<const State> state;
  bool long_rope;
  const void* owner;  // Null for one of the app's system prompts, which outlives its session.
  CacheScope scope;
};

// It never ends inside an image's tile, whose tokens name the image only when taken together.
std::size_t common_length(std::span<const Token> left, std::span<const Token> right);

class PrefixCache {
 public:
  struct Match {
    std::size_t shared = 0;              // The most tokens that any snapshot has in common.
    std::size_t length = 0;              // The most that one can go back to,
    std::shared_ptr<const State> state;  // and that one.
  };
  Match find(std::span<const Token> tokens, bool long_rope, const CacheScope& reader);

  // Its owner keeps no more than `most`.
  void add(Snapshot snapshot, std::size_t most);
  // Drops an owner's snapshots that are longer than `length`.
  void forget(const void* owner, std::size_t length);
  // For snapshots that were restored from a file, before any request had named a cache key.
  void set_scope(const void* owner, const CacheScope& scope);
  void clear();
  std::vector<Snapshot> owned_by(const void* owner) const;

 private:
  mutable std::mutex mutex_;
  std::list<Snapshot> snapshots_;  // The most recently used first.
};

}  // namespace sedum
