#include "convert/budget.h"

#include <algorithm>
#include <cmath>

namespace sedum {
namespace {

// A narrower cache may add this share of what the weights lose, and no more than so many nats.
constexpr double kCacheShare = 0.05;
constexpr double kMostCacheDivergence = 0.003;

struct Option {
  Storage storage;
  std::uint64_t bytes;
  double divergence;
};

double divergence_of(const WeightSensitivity& sensitivity, Storage storage) {
  const double found = storage.has_residual
                           ? sensitivity.with_residual
                           : sensitivity.by_format[info_of(storage.encoding).integers->index];
  return std::isnan(found) ? INFINITY : found;
}

std::uint64_t stored_bytes(const WeightSpec& weight, Storage storage) {
  constexpr std::size_t kEntryBytes = 512;  // For its record, its name and its alignment.
  const std::uint64_t bytes = encoded_bytes(storage.encoding, weight.rows, weight.columns);
  if (!storage.has_residual) return round_up_64(bytes, kLineBytes);
  return bytes + encoded_bytes(Encoding::kInt4Rows, weight.rows, weight.columns) + kEntryBytes;
}

}  // namespace

// Each weight starts at its smallest, and the step that gains most for its bytes is taken until
// none fits.
Storages Budget::spend(std::uint64_t spare_bytes) const {
  struct Choice {
    WeightId id;
    std::vector<Option> options;
    Option taken;
  };
  std::vector<Choice> choices;
  for (const auto& [id, sensitivity] : sensitivities_.weights) {
    if (fixed_.contains(id)) continue;
    std::vector<Option> options;
    for (const Storage storage : possible_storages(spec_, id))
      options.push_back(
          {storage, stored_bytes(spec_.weights[id], storage), divergence_of(sensitivity, storage)});
    choices.push_back({id, options, std::ranges::min(options, {}, &Option::bytes)});
  }

  while (true) {
    double best_gain = 0;
    Choice* best_choice = nullptr;
    const Option* best_option = nullptr;
    for (Choice& choice : choices) {
      for (const Option& option : choice.options) {
        const std::uint64_t extra = option.bytes - choice.taken.bytes;
        if (option.bytes <= choice.taken.bytes || extra > spare_bytes) continue;
        const double gain =
            (choice.taken.divergence - option.divergence) / static_cast<double>(extra);
        if (gain > best_gain)
          std::tie(best_gain, best_choice, best_option) = std::tuple(gain, &choice, &option);
      }
    }
    if (best_choice == nullptr) break;
    spare_bytes -= best_option->bytes - best_choice->taken.bytes;
    best_choice->taken = *best_option;
  }

  Storages storages;
  for (const Choice& choice : choices) storages[choice.id] = choice.taken.storage;
  return storages;
}

// A window's cache is small already, so only those that grow with the context are narrowed.
std::vector<std::size_t> Budget::narrow_caches(const std::function<Storage(WeightId)>& storage_of,
                                               std::span<const CachePlan> plans) const {
  double lost = 0;
  for (const auto& [id, sensitivity] : sensitivities_.weights)
    lost += fixed_.contains(id) ? 0 : divergence_of(sensitivity, storage_of(id));
  double allowance = std::min(kCacheShare * lost, kMostCacheDivergence);

  const std::vector<double>& costs = sensitivities_.narrow_values;
  std::vector<std::size_t> candidates;
  for (const std::size_t cache : spec_.decoder()->written_kv_caches) {
    const bool grows = spec_.kv_caches[cache].window == 0;
    if (grows && plans[cache].precision == CachePrecision::kInt8 && std::isfinite(costs[cache]))
      candidates.push_back(cache);
  }
  std::ranges::stable_sort(candidates, {}, [&](std::size_t cache) {
    return costs[cache] /
           static_cast<double>(spec_.kv_caches[cache].heads * spec_.kv_caches[cache].head_dim);
  });
  std::vector<std::size_t> narrow;
  for (const std::size_t cache : candidates) {
    if (costs[cache] >= allowance) continue;
    allowance -= costs[cache];
    narrow.push_back(cache);
  }
  return narrow;
}

}  // namespace sedum
