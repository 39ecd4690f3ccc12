#include "backends/recurrent_state.h"

namespace sedum {

RecurrentState::RecurrentState(const Graph& graph) {
  for (const std::size_t floats : graph.recurrences) {
    offsets_.push_back(floats_);
    floats_ += round_up(floats, 32);
  }
}

std::size_t RecurrentState::truncate(std::size_t length) {
  if (floats_ == 0) return length;
  if (current_.length > length) {
    std::swap(current_, other_);
    other_.length.reset();
  }
  if (!current_.length || current_.length > length) current_ = {.length = 0};
  return current_.length.value_or(0);
}

Status RecurrentState::begin_step() {
  other_.length.reset();
  for (Copy* copy : {&current_, &other_}) {
    if (!copy->floats.bytes().empty()) continue;
    SEDUM_ASSIGN(copy->floats, Mapping::committed(floats_ * sizeof(float)));
  }
  return {};
}

void RecurrentState::end_step(std::size_t length) {
  other_.length = length;
  std::swap(current_, other_);
}

}  // namespace sedum
