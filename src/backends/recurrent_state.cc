#include "backends/recurrent_state.h"

namespace sedum {

RecurrentState::RecurrentState(const Graph& graph) {
  for (const std::size_t floats : graph.recurrences) {
    offsets_.push_back(floats_);
    floats_ += round_up(floats, 32);
  }
}

std::size_t RecurrentState::reach(std::size_t length) const {
  if (empty()) return length;
  for (const Copy* copy : {&current_, &other_}) {
    if (copy->length && copy->length <= length) return copy->length.value_or(0);
  }
  return 0;
}

std::size_t RecurrentState::truncate(std::size_t length) {
  length = reach(length);
  if (empty() || current_.length == length) return length;
  std::swap(current_, other_);
  other_.length.reset();
  if (length == 0) {
    current_ = {.length = 0};
    other_ = {};
  }
  return length;
}

RecurrentState RecurrentState::share() const {
  RecurrentState copy = *this;
  copy.other_ = {};
  return copy;
}

std::size_t RecurrentState::growth() const {
  const bool writable = other_.floats != nullptr && !is_shared(other_.floats);
  return ((current_.floats == nullptr ? 1 : 0) + (writable ? 0 : 1)) * floats_ * sizeof(float);
}

bool RecurrentState::adopt(std::size_t length, const StatePiece& piece) {
  current_ = {piece, length};
  return piece->bytes().size() == floats_ * sizeof(float);
}

Status RecurrentState::begin_step() {
  if (empty()) return {};
  other_.length.reset();
  if (is_shared(other_.floats)) other_.floats.reset();
  for (Copy* copy : {&current_, &other_}) {
    if (copy->floats != nullptr) continue;
    SEDUM_ASSIGN(Mapping floats, Mapping::committed(floats_ * sizeof(float)));
    copy->floats = std::make_shared<Mapping>(std::move(floats));
  }
  return {};
}

void RecurrentState::end_step(std::size_t length) {
  other_.length = length;
  std::swap(current_, other_);
}

}  // namespace sedum
