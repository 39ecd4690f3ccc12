// Spending bytes where they lower the KL divergence most: among the widths of a file's weights, and
// among the layers of its KV cache.
#pragma once

#include <map>

#include "convert/recipe.h"
#include "convert/sensitivity.h"

namespace sedum {

// Only the weights that are in it differ from their recipe.
using Storages = std::map<WeightId, Storage>;

class Budget {
 public:
  // The weights in `fixed` are stored in some other way.
  Budget(const ModelSpec& spec, const Sensitivities& sensitivities, const std::set<WeightId>& fixed)
      : spec_(spec), sensitivities_(sensitivities), fixed_(fixed) {}

  // The best that takes at most this many bytes more than the smallest, which zero gives.
  Storages spend(std::uint64_t spare_bytes) const;

  // The caches whose values can have 4 bits, of those that are int8.
  std::vector<std::size_t> narrow_caches(const std::function<Storage(WeightId)>& storage_of,
                                         std::span<const CachePlan> plans) const;

 private:
  const ModelSpec& spec_;
  const Sensitivities& sensitivities_;
  const std::set<WeightId>& fixed_;
};

}  // namespace sedum
