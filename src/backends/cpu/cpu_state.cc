#include "backends/cpu/cpu_state.h"

namespace sedum {

std::size_t CpuState::reach(std::size_t length) const {
  length = recurrences.reach(length);
  return cache.reaches(length) ? length : 0;
}

std::size_t CpuState::truncate(std::size_t length) {
  length = recurrences.truncate(reach(length));
  cache.truncate(length);
  return length;
}

std::unique_ptr<State> CpuState::share() const {
  auto copy = std::make_unique<CpuState>(cache, recurrences.share());
  copy->encoder_rows = encoder_rows;
  return copy;
}

std::size_t CpuState::growth(std::size_t first, std::size_t end) const {
  return cache.growth(first, end) + recurrences.growth();
}

std::vector<StatePiece> CpuState::pieces(std::size_t length) const {
  std::vector<StatePiece> all = cache.pieces(length);
  if (recurrences.piece() != nullptr) all.push_back(recurrences.piece());
  return all;
}

bool CpuState::adopt(std::size_t length, std::span<const StatePiece> pieces) {
  if (recurrences.empty()) return cache.adopt(length, pieces);
  return !pieces.empty() && recurrences.adopt(length, pieces.back()) &&
         cache.adopt(length, pieces.first(pieces.size() - 1));
}

Status CpuState::begin(const Step& step) {
  SEDUM_TRY(start_step(step));
  SEDUM_TRY(cache.reserve(step.input.position, step.input.position + step.input.tokens.size()));
  return recurrences.begin_step();
}

}  // namespace sedum
