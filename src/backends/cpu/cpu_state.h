// All that one conversation has computed on the CPU.
#pragma once

#include "backends/cpu/kv_cache.h"
#include "backends/cpu/workspace.h"
#include "backends/recurrent_state.h"

namespace sedum {

struct CpuState : State {
  CpuState(KvCache keys, RecurrentState carried)
      : cache(std::move(keys)), recurrences(std::move(carried)) {}

  std::size_t reach(std::size_t length) const override;
  std::size_t truncate(std::size_t length) override;
  std::unique_ptr<State> share() const override;
  std::size_t growth(std::size_t first, std::size_t end) const override;
  std::vector<StatePiece> pieces(std::size_t length) const override;
  bool adopt(std::size_t length, std::span<const StatePiece> pieces) override;

  // Drops what a failed step left, and makes room for this one.
  Status begin(const Step& step);

  KvCache cache;
  RecurrentState recurrences;
  std::size_t encoder_rows = 0;  // In the caches that an encoder has filled.
  // The scratch of an encoder that keeps no cache, one for each lane. It is here so that it lasts
  // only as long as its caller's work does.
  std::vector<Workspace> transient_spaces;
  Workspace::Sizes transient_sizes{};
};

}  // namespace sedum
