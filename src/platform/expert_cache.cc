#include "platform/expert_cache.h"

#include <algorithm>
#include <cmath>

namespace sedum {
namespace {

constexpr double kHalfLife = 32;  // In tokens.
// A step of prefill touches nearly every expert. If it counted for all of its tokens, the first
// layers would evict the last, only to be evicted by them in turn.
constexpr std::size_t kMostTokensInStep = 4;
// A copy costs more than a read does, so near ties leave the cache as it is.
constexpr double kLeadToEvict = 1.25;
constexpr std::size_t kLargestPage = 16 << 10;

}  // namespace

void ExpertCache::pass_time(std::size_t tokens) {
  constexpr double kGreatestWorth = 1e100;
  const auto counted = static_cast<double>(std::min(tokens, kMostTokensInStep));
  const std::lock_guard lock(mutex_);
  token_worth_ *= std::exp2(counted / kHalfLife);
  if (token_worth_ > kGreatestWorth) {
    for (auto& [expert, entry] : entries_) entry.score /= token_worth_;
    token_worth_ = 1;
  }
  step_worth_ = counted * token_worth_;
}

std::vector<ExpertCache::Copy> ExpertCache::look_up(std::span<const Use> uses) {
  const std::lock_guard lock(mutex_);
  ++look_ups_;
  // Nothing may throw once a copy has been promised to be filled.
  std::vector<Copy> copies(uses.size());
  kept_.reserve(kept_.size() + uses.size());
  for (const Use& use : uses) {
    Entry& entry = entries_[use.expert];
    entry.score += use.share * step_worth_;
    entry.last_look_up = look_ups_;
  }
  for (std::size_t index = 0; index < uses.size(); ++index) {
    Entry& entry = entries_[uses[index].expert];
    const bool is_hit = entry.memory != nullptr;
    ++(is_hit ? counts_.hits : counts_.misses);
    copies[index] =
        is_hit ? Copy{entry.memory, true} : admit(entry, round_up(uses[index].bytes, kLargestPage));
  }
  return copies;
}

ExpertCache::Copy ExpertCache::admit(Entry& entry, std::size_t bytes) {
  std::shared_ptr<Mapping> memory;
  while (bytes > limit_ - held_) {
    const auto victim = weakest();
    if (victim == kept_.end() || (*victim)->last_look_up == look_ups_ ||
        (*victim)->score * kLeadToEvict >= entry.score) {
      return {};
    }
    memory = evict(victim);
  }
  // Using the victim's pages again saves faulting in new ones.
  if (memory == nullptr || memory->bytes().size() != bytes) {
    memory = nullptr;
    Result<Mapping> fresh = Mapping::zeroed(bytes);
    if (!fresh.ok()) return {};
    memory = std::make_shared<Mapping>(*std::move(fresh));
  }
  entry.memory = memory;
  kept_.push_back(&entry);
  held_ += bytes;
  return {.memory = std::move(memory)};
}

// One that is in use comes last of all.
std::vector<ExpertCache::Entry*>::iterator ExpertCache::weakest() {
  return std::ranges::min_element(kept_, {}, [&](const Entry* entry) {
    return entry->last_look_up == look_ups_ ? HUGE_VAL : entry->score;
  });
}

std::shared_ptr<Mapping> ExpertCache::evict(std::vector<Entry*>::iterator victim) {
  std::shared_ptr<Mapping> memory = std::move((*victim)->memory);
  held_ -= memory->bytes().size();
  *victim = kept_.back();
  kept_.pop_back();
  return memory;
}

void ExpertCache::keep_at_most(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  while (held_ > limit_) evict(weakest());
}

std::size_t ExpertCache::limit() const {
  const std::lock_guard lock(mutex_);
  return limit_;
}

void ExpertCache::clear() {
  const std::lock_guard lock(mutex_);
  while (!kept_.empty()) evict(kept_.begin());
}

ExpertCache::Counts ExpertCache::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace sedum
