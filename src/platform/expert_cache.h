// Keeps copies of the experts that are most in use, when there is no room for them all.
//
// Each expert has a score: how often it was chosen, with each use fading as later tokens pass. One
// that is missing is copied only if it outscores one that is kept, and otherwise goes through a
// core's cache like any weight that is not resident. Evicting the least recently used was rejected.
// A token sweeps through the layers, so with less room than one token's experts take, that would
// evict each of them just before it was needed again.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "platform/mapping.h"

namespace sedum {

// It is safe from any thread, but serves one step at a time.
class ExpertCache {
 public:
  struct Use {
    const void* expert = nullptr;  // Anything that tells it from the others.
    std::size_t bytes = 0;
    double share = 1;  // Of the step's tokens.
  };

  // Its memory lasts as long as it is held, even if the cache lets go of it.
  struct Copy {
    std::shared_ptr<Mapping> memory;  // Null if the expert is not worth keeping.
    bool is_filled = false;           // If not, the caller must fill it, or else clear the cache.
  };

  struct Counts {
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
  };

  // Before a step, with its number of tokens.
  void pass_time(std::size_t tokens);
  // For the experts that one layer is about to use. None of them is evicted for another.
  std::vector<Copy> look_up(std::span<const Use> uses);

  void keep_at_most(std::size_t bytes);
  std::size_t limit() const;
  // Drops the copies, but not the scores.
  void clear();
  Counts counts() const;

 private:
  struct Entry {
    double score = 0;
    std::uint64_t last_look_up = 0;
    std::shared_ptr<Mapping> memory;
  };

  Copy admit(Entry& entry, std::size_t bytes);
  std::vector<Entry*>::iterator weakest();
  std::shared_ptr<Mapping> evict(std::vector<Entry*>::iterator victim);

  mutable std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
  std::vector<Entry*> kept_;
  std::size_t limit_ = 0;
  std::size_t held_ = 0;
  // Old scores are left as they are, and what a use is worth grows instead.
  double token_worth_ = 1;
  double step_worth_ = 1;
  std::uint64_t look_ups_ = 0;
  Counts counts_;
};

}  // namespace sedum
