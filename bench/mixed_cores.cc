// How much of its best speed the CPU back end keeps on cores that are not equal, or not its own.
//
//   mixed_cores MODEL.sedum
//
// "Best" is the best thread count under the same conditions. Cases take turns, and medians count.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>

#include "backends/cpu/cpu_backend.h"
#include "kernels/select.h"
#include "platform/cores.h"
#include "runtime/model.h"
#include "support/must.h"

namespace sedum {
namespace {

using Clock = std::chrono::steady_clock;

const Kernels* real_kernels = nullptr;
thread_local bool is_slow = false;

// A kernel that takes four times as long on the slow thread.
template <auto Get, typename... Arguments>
void slowed(Arguments... arguments) {
  if (!is_slow) return Get(*real_kernels)(arguments...);
  const Clock::time_point start = Clock::now();
  Get (*real_kernels)(arguments...);
  for (const Clock::time_point end = start + 4 * (Clock::now() - start); Clock::now() < end;) {
  }
}

Kernels with_slow_thread(const Kernels& kernels) {
  real_kernels = &kernels;
  Kernels table = kernels;
  table.multiply_integers[kInt4Format.index] =
      slowed<[](const Kernels& all) { return all.multiply_integers[kInt4Format.index]; }>;
  table.multiply_integers[kInt8Format.index] =
      slowed<[](const Kernels& all) { return all.multiply_integers[kInt8Format.index]; }>;
  table.quantize = slowed<[](const Kernels& all) { return all.quantize; }>;
  table.hadamard = slowed<[](const Kernels& all) { return all.hadamard; }>;
  table.attention[index_of(CachePrecision::kInt8)].attend = slowed<[](const Kernels& all) {
    return all.attention[index_of(CachePrecision::kInt8)].attend;
  }>;
  return table;
}

enum class Trouble { kNone, kSlowWorker, kBusyNeighbour };

struct Case {
  Trouble trouble;
  std::size_t threads;
  std::vector<double> speeds[2];  // Prefill, and decode.

  double median(std::size_t phase) const {
    std::vector<double> sorted = speeds[phase];
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 2];
  }
};

void measure(const Model& model, const Kernels& kernels, Case& result) {
  const auto pool = must(ThreadPool::create(result.threads));
  std::atomic<std::size_t> arrived = 0;
  pool->for_each(result.threads, [&](std::size_t /*item*/, std::size_t worker) {
    is_slow = result.trouble == Trouble::kSlowWorker && worker == 1;
    for (++arrived; arrived < result.threads;) std::this_thread::yield();
  });
  const std::jthread neighbour([&](const std::stop_token& token) {
    while (result.trouble == Trouble::kBusyNeighbour && !token.stop_requested()) {
    }
  });

  const auto backend = must(make_cpu_backend(model.spec(), model.weights(), kernels, *pool));
  std::vector<float> logits(model.spec().vocabulary_size);
  for (const std::size_t phase : {0, 1}) {
    const std::vector<Token> tokens(phase == 0 ? 256 : 1, 1);
    const std::size_t steps = phase == 0 ? 1 : 32;
    const auto state = backend->new_state();
    const Clock::time_point start = Clock::now();
    for (std::size_t step = 0; step < steps; ++step) {
      const Status status = backend->run({.graph = model.spec().decoder(),
                                          .state = state.get(),
                                          .input = {.tokens = tokens, .position = step},
                                          .output = {.rows = 1, .values = logits.data()}});
      if (!status.ok()) throw std::runtime_error(status.error().message);
    }
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    result.speeds[phase].push_back(static_cast<double>(steps * tokens.size()) / elapsed.count());
  }
}

void compare(const Model& model, const char* label, Trouble trouble, std::size_t threads) {
  const std::size_t cores = default_thread_count();
  const Kernels kernels = with_slow_thread(*must(select_kernels()));
  std::vector<Case> cases{{trouble, threads}};
  for (std::size_t count = std::max<std::size_t>(cores - 1, 1); count <= cores; ++count) {
    if (count != threads) cases.push_back({trouble, count});
  }
  for (int round = 0; round < 5; ++round) {
    for (Case& each : cases) measure(model, kernels, each);
  }

  std::printf("| %s ", label);
  for (const std::size_t phase : {0, 1}) {
    const auto speed = [&](const Case& each) { return each.median(phase); };
    const double best = speed(std::ranges::max(cases, {}, speed));
    std::printf("| %.0f%% of %.0f tokens/s ", 100 * speed(cases[0]) / best, best);
  }
  std::puts("|");
}

}  // namespace
}  // namespace sedum

int main(int count, char** arguments) try {
  using namespace sedum;
  if (count != 2) throw std::runtime_error("usage: mixed_cores MODEL.sedum");
  const auto model = must(Model::open(must(Mapping::of_file(arguments[1])), arguments[1]));
  const std::size_t cores = default_thread_count();
  std::puts("| Case | Prefill | Decode |\n|---|---|---|");
  compare(*model, "One worker slowed fourfold", Trouble::kSlowWorker, cores);
  compare(*model, "Twice as many threads as cores", Trouble::kNone, 2 * cores);
  compare(*model, "Another thread of the app is busy", Trouble::kBusyNeighbour, cores);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
