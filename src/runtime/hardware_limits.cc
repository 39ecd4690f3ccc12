#include "runtime/hardware_limits.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

namespace sedum {
namespace {

// `work` takes a run of items, and returns how much it did.
template <typename Work>
double median_rate(ThreadPool& pool, std::size_t items, const Work& work) {
  std::array<double, 11> rates{};
  for (double& rate : rates) {
    std::atomic<std::uint64_t> total = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.for_runs(items, [&](std::size_t first, std::size_t end, std::size_t /*worker*/) {
      total += work(first, end);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    rate = static_cast<double>(total) / elapsed.count();
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace

HardwareLimits measure_limits(const Kernels& kernels, ThreadPool& pool, Bytes weights) {
  constexpr std::size_t kRounds = 50000;
  constexpr std::size_t kPieceBytes = 1 << 20;
  const auto multiply = [&](std::size_t first, std::size_t end) {
    return kernels.spin_multipliers((end - first) * kRounds);
  };
  const auto read = [&](std::size_t first, std::size_t end) {
    const std::size_t size = std::min(end * kPieceBytes, weights.size()) - first * kPieceBytes;
    kernels.read_bytes(weights.data() + first * kPieceBytes, size);
    return size;
  };
  return {median_rate(pool, 32 * pool.size(), multiply),
          median_rate(pool, divide_up(weights.size(), kPieceBytes), read)};
}

}  // namespace sedum
