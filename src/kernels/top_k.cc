#include "kernels/top_k.h"

#include <algorithm>

namespace sedum {

void find_top_k(const Kernels& kernels, std::span<const float> scores, std::span<Scored> best) {
  if (best.empty()) return;
  const auto better = [](Scored a, Scored b) {
    return a.score != b.score ? a.score > b.score : a.token < b.token;
  };
  std::size_t index = 0;
  for (; index < best.size(); ++index) best[index] = {scores[index], static_cast<Token>(index)};

  // The top of the heap is the worst score kept. Few beat it, so the kernel skips most of the row.
  std::ranges::make_heap(best, better);
  for (;; ++index) {
    index += kernels.find_above(scores.data() + index, scores.size() - index, best[0].score);
    if (index == scores.size()) break;
    std::ranges::pop_heap(best, better);
    best.back() = {scores[index], static_cast<Token>(index)};
    std::ranges::push_heap(best, better);
  }
  std::ranges::sort_heap(best, better);
}

}  // namespace sedum
