// The resident weights are used where they are mapped.
#include "platform/pager.h"

#include <algorithm>

namespace sedum {

Pager::Pager(const Mapping& file, Bytes streamed, Bytes experts)
    : file_(file),
      streamed_(streamed),
      experts_(experts),
      are_experts_mapped_(true),
      place_(streamed.data()),
      resident_(streamed.size()) {}

std::size_t Pager::kept_bytes() const {
  return resident_ + (has_experts_in_place() ? experts_.size() : expert_cache_.limit());
}

void Pager::keep_at_most(std::size_t bytes) {
  const bool keeps_all = bytes >= size();
  expert_cache_.keep_at_most(keeps_all ? 0 : bytes - std::min(bytes, streamed_.size()));
  const bool drops_experts = are_experts_mapped_.exchange(keeps_all) && !keeps_all;
  bytes = whole_strides_within(bytes);
  if (resident_.exchange(bytes) <= bytes && !drops_experts) return;
  shrunk_ = true;
  release_what_is_left_out();
}

void Pager::release_what_is_left_out() const {
  file_.release(streamed_.subspan(resident().size()));
  if (!has_experts_in_place()) file_.release(experts_);
}

void Pager::release_all() {
  file_.release(file_.bytes());
  expert_cache_.clear();
}

void Pager::begin_step() {}

// A step that was reading what is now left out has brought it back.
void Pager::settle() {
  if (shrunk_.exchange(false)) release_what_is_left_out();
}

// Whoever crosses a stride asks for one further on. Past the end, that is the next step's start.
void Pager::read_ahead_of(Bytes part) const {
  constexpr std::size_t kLead = 8 * kStride;
  const std::size_t start = part.data() - streamed_.data();
  const std::size_t end = round_up(streamed_.size(), kStride);
  const std::size_t kept = resident().size();
  for (std::size_t mark = round_up(start, kStride); mark < start + part.size(); mark += kStride) {
    const std::size_t ahead = mark + kLead < end ? mark + kLead : mark + kLead - end + kept;
    if (ahead < streamed_.size())
      file_.read_ahead(streamed_.subspan(ahead, std::min(kStride, streamed_.size() - ahead)));
  }
}

}  // namespace sedum
