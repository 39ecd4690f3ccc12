// Lets another back end compute into one of the CPU's states, in plain floats.
//
// A step is begun here, and ended either here or by the CPU, which then runs its last rows as a
// step that `continues`. Until it ends, the state holds just what it held before.
#pragma once

#include "backends/backend.h"
#include "backends/recurrent_state.h"
#include "graph/weights.h"
#include "kernels/table.h"

namespace sedum {

struct CpuState;

class CacheAccess {
 public:
  CacheAccess(const Weights& weights, const Kernels& kernels, State& state);

  Status begin(const Step& step) const;
  void end(const Step& step) const;

  // For an encoder that fills KV caches.
  Status begin_encoding(const Step& step) const;

  // Rows of all heads, for the positions from `first` on.
  void store(std::size_t cache, std::size_t first, std::size_t count, const float* keys,
             const float* values) const;
  // Rows of one head.
  void load(std::size_t cache, std::size_t head, std::size_t first, std::size_t count, float* keys,
            float* values) const;

  const RecurrentState& recurrences() const;

 private:
  const Weights& weights_;
  const Kernels& kernels_;
  CpuState& state_;
};

}  // namespace sedum
