// Memory for work on a schema or a grammar, whose need is not known until it has been done. The
// work is given a limit that has been reserved, and stops itself before passing it. It is then
// started again with what it has found that it needs, or else with twice as much.
#pragma once

#include <cstddef>

#include "platform/memory_budget.h"
#include "platform/reservation.h"

namespace sedum {

// With or without a ceiling. Real schemas take a few megabytes.
inline constexpr std::size_t kMaxGrammarMemory = 256 << 20;

// Without a ceiling, the limit is far more than will be used, and would only distort the
// account.
inline Status reserve_under_ceiling(Reservation& memory, std::size_t bytes) {
  return MemoryBudget::shared().ceiling() == 0 ? Status() : memory.grow_to(bytes);
}

// `work` takes the limit, and where to put a larger one if it fails for want of memory.
template <typename Work>
Status with_growing_limit(Reservation& memory, std::size_t bytes, const Work& work) {
  if (MemoryBudget::shared().ceiling() == 0) bytes = kMaxGrammarMemory;
  while (true) {
    SEDUM_TRY(reserve_under_ceiling(memory, bytes));
    std::size_t next_try = 0;
    Status status = work(bytes, next_try);
    if (next_try <= bytes || next_try > kMaxGrammarMemory) return status;
    bytes = next_try;
  }
}

}  // namespace sedum
