// Who may reuse what a request computes. Reuse shows, in `cached_tokens` and in timings, so sharing
// a cache with someone lets them confirm a guess at the prompt.
#pragma once

#include <cstdint>
#include <string>

namespace sedum {

struct CacheScope {
  std::uint64_t session = 0;  // No two sessions of a process ever have the same number.
  std::string key;            // The request's `prompt_cache_key`.
  bool is_private = false;
  std::uint64_t adapter = 0;  // Its identity. What one computes is of no use to another.

  bool may_reuse(const CacheScope& writer) const {
    return writer.key == key && writer.adapter == adapter &&
           (!writer.is_private || writer.session == session);
  }
};

}  // namespace sedum
