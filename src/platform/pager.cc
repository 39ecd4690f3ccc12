#include "platform/pager.h"

#include <algorithm>

namespace sedum {
namespace {

constexpr std::size_t kStride = 2 << 20;  // A huge page.
constexpr std::size_t kLead = 8 * kStride;

bool lies_in(Bytes part, Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

}  // namespace

bool Pager::is_resident(Bytes part) const { return lies_in(part, resident()); }

void Pager::keep_at_most(std::size_t bytes) {
  bytes = bytes >= size() ? size() : bytes / kStride * kStride;
  if (resident_.exchange(bytes) <= bytes) return;
  shrunk_ = true;
  file_.release(streamed_.subspan(bytes));
}

void Pager::settle() {
  if (shrunk_.exchange(false)) file_.release(streamed_.subspan(resident().size()));
}

// Whoever crosses a stride asks for one further on. Past the end, that is the next step's start.
void Pager::read_ahead_of(Bytes part) const {
  const std::size_t start = part.data() - streamed_.data();
  const std::size_t end = round_up(size(), kStride);
  const std::size_t kept = resident().size();
  for (std::size_t mark = round_up(start, kStride); mark < start + part.size(); mark += kStride) {
    const std::size_t ahead = mark + kLead < end ? mark + kLead : mark + kLead - end + kept;
    if (ahead < size())
      file_.read_ahead(streamed_.subspan(ahead, std::min(kStride, size() - ahead)));
  }
}

const std::uint8_t* Pager::fetch(Bytes part, std::uint8_t* scratch) {
  if (is_resident(part)) return part.data();
  if (lies_in(part, streamed_)) read_ahead_of(part);
  if (!file_.read(part, scratch)) failed_ = true;
  return scratch;
}

}  // namespace sedum
