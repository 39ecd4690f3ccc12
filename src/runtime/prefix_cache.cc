#include "runtime/prefix_cache.h"

#include <algorithm>

namespace sedum {

std::size_t common_length(std::span<const Token> left, std::span<const Token> right) {
  std::size_t length = std::ranges::mismatch(left, right).in1 - left.begin();
  const auto goes_on_in_tile = [&](std::span<const Token> tokens) {
    return length < tokens.size() && is_image_token(tokens[length]);
  };
  if (!goes_on_in_tile(left) && !goes_on_in_tile(right)) return length;
  while (length > 0 && is_image_token(left[length - 1])) --length;
  return length;
}

PrefixCache::Match PrefixCache::find(std::span<const Token> tokens, bool long_rope,
                                     const CacheScope& reader) {
  const std::lock_guard lock(mutex_);
  Match best;
  for (auto next = snapshots_.begin(); next != snapshots_.end();) {
    const auto snapshot = next++;
    if (snapshot->long_rope != long_rope || !reader.may_reuse(snapshot->scope)) continue;
    const std::size_t shared = common_length(tokens, snapshot->tokens);
    const std::size_t length = snapshot->state->reach(shared);
    best.shared = std::max(best.shared, shared);
    if (length > best.length) best = {best.shared, length, snapshot->state};
    if (shared == snapshot->tokens.size())
      snapshots_.splice(snapshots_.begin(), snapshots_, snapshot);
  }
  return best;
}

void PrefixCache::add(Snapshot snapshot, std::size_t most) {
  const std::lock_guard lock(mutex_);
  std::erase_if(snapshots_, [&](const Snapshot& other) {
    return other.owner == snapshot.owner && other.long_rope == snapshot.long_rope &&
           other.scope.key == snapshot.scope.key && other.scope.adapter == snapshot.scope.adapter &&
           other.tokens == snapshot.tokens;
  });
  snapshots_.push_front(std::move(snapshot));

  std::vector<std::list<Snapshot>::iterator> own;
  for (auto each = snapshots_.begin(); each != snapshots_.end(); ++each) {
    if (each->owner == snapshots_.front().owner) own.push_back(each);
  }
  if (own.size() <= most) return;
  if (own[0]->owner == nullptr) {
    snapshots_.erase(own.back());
    return;
  }
  // Of a conversation's, the last two serve the next turn. Of the rest, the one nearest to the one
  // before it is the cheapest to lose.
  std::ranges::sort(own, {}, [](const auto& each) { return each->tokens.size(); });
  const auto gap = [&](std::size_t index) {
    return own[index]->tokens.size() - (index == 0 ? 0 : own[index - 1]->tokens.size());
  };
  std::size_t cheapest = 0;
  for (std::size_t index = 1; index + 2 < own.size(); ++index) {
    if (gap(index) < gap(cheapest)) cheapest = index;
  }
  snapshots_.erase(own[cheapest]);
}

void PrefixCache::forget(const void* owner, std::size_t length) {
  const std::lock_guard lock(mutex_);
  std::erase_if(snapshots_, [&](const Snapshot& snapshot) {
    return snapshot.owner == owner && snapshot.tokens.size() > length;
  });
}

void PrefixCache::set_scope(const void* owner, const CacheScope& scope) {
  const std::lock_guard lock(mutex_);
  for (Snapshot& snapshot : snapshots_) {
    if (snapshot.owner == owner) snapshot.scope = scope;
  }
}

void PrefixCache::clear() {
  const std::lock_guard lock(mutex_);
  snapshots_.clear();
}

std::vector<Snapshot> PrefixCache::owned_by(const void* owner) const {
  const std::lock_guard lock(mutex_);
  std::vector<Snapshot> owned;
  std::ranges::copy_if(snapshots_, std::back_inserter(owned),
                       [&](const Snapshot& snapshot) { return snapshot.owner == owner; });
  return owned;
}

}  // namespace sedum
