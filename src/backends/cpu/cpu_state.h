// All that one conversation has computed on the CPU.
#pragma once

#include "backends/cpu/kv_cache.h"
#include "backends/cpu/workspace.h"
#include "backends/recurrent_state.h"

namespace sedum {

struct CpuState : State {
  CpuState(KvCache keys, RecurrentState carried)
      : cache(std::move(keys)), recurrences(std::move(carried)) {}

  std::size_t reach(std::size_t length) const override {
    length = recurrences.reach(length);
    return cache.reaches(length) ? length : 0;
  }
  std::size_t truncate(std::size_t length) override {
    length = recurrences.truncate(reach(length));
    cache.truncate(length);
    return length;
  }
  std::unique_ptr<State> share() const override {
    auto copy = std::make_unique<CpuState>(cache, recurrences.share());
    copy->encoder_rows = encoder_rows;
    return copy;
  }
  std::size_t growth(std::size_t first, std::size_t end) const override {
    return cache.growth(first, end) + recurrences.growth();
  }
  std::vector<StatePiece> pieces(std::size_t length) const override {
    std::vector<StatePiece> all = cache.pieces(length);
    if (recurrences.piece() != nullptr) all.push_back(recurrences.piece());
    return all;
  }
  bool adopt(std::size_t length, std::span<const StatePiece> pieces) override {
    if (recurrences.empty()) return cache.adopt(length, pieces);
    return !pieces.empty() && recurrences.adopt(length, pieces.back()) &&
           cache.adopt(length, pieces.first(pieces.size() - 1));
  }

  // Drops what a failed step left, and makes room for this one.
  Status begin(const Step& step) {
    SEDUM_TRY(start_step(step));
    SEDUM_TRY(cache.reserve(step.input.position, step.input.position + step.input.tokens.size()));
    return recurrences.begin_step();
  }

  KvCache cache;
  RecurrentState recurrences;
  std::size_t encoder_rows = 0;  // In the caches that an encoder has filled.
  // The scratch of an encoder that keeps no cache, one for each lane. It is here so that it lasts
  // only as long as its caller's work does.
  std::vector<Workspace> transient_spaces;
  Workspace::Sizes transient_sizes{};
};

inline CpuState& state_of(const Step& step) { return *static_cast<CpuState*>(step.state); }

}  // namespace sedum
