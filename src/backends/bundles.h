// A step of packed sequences may be of any length, so back ends take it a bundle at a time.
#pragma once

#include "backends/backend.h"

namespace sedum {

inline std::size_t tokens_in(std::span<const Sequence> bundle) {
  return bundle.back().end - bundle.front().first;
}

// A longer sequence is a bundle by itself.
inline std::vector<std::span<const Sequence>> bundles_of(std::span<const Sequence> sequences,
                                                         std::size_t most_tokens) {
  std::vector<std::span<const Sequence>> bundles;
  while (!sequences.empty()) {
    std::size_t count = 1;
    while (count < sequences.size() && tokens_in(sequences.first(count + 1)) <= most_tokens)
      ++count;
    bundles.push_back(sequences.first(count));
    sequences = sequences.subspan(count);
  }
  return bundles;
}

// Calls `run` with a step over just this bundle of `whole`.
inline Status run_bundle(const Step& whole, std::span<const Sequence> bundle,
                         const std::function<Status(const Step&)>& run) {
  const std::size_t start = bundle.front().first;
  std::vector<Sequence> own;
  for (const Sequence& each : bundle)
    own.push_back({each.first - start, each.end - start, each.unpooled});
  Step part = whole;
  part.input.tokens = whole.input.tokens.subspan(start, tokens_in(bundle));
  part.input.sequences = own;
  part.output.rows = own.size();
  part.output.values +=
      (bundle.data() - whole.input.sequences.data()) * whole.graph->result_width();
  return run(part);
}

}  // namespace sedum
