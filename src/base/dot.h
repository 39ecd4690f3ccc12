// A dot product in plain C++, for work that has no kernel.
#pragma once

#include <array>
#include <cstddef>

namespace sedum {

// Several sums at once, which the compiler can keep in vectors.
template <typename Number>
Number dot(const Number* left, const Number* right, std::size_t size) {
  std::array<Number, 16> sums{};
  std::size_t index = 0;
  for (; index + sums.size() <= size; index += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += left[index + lane] * right[index + lane];
  }
  Number total = 0;
  for (; index < size; ++index) total += left[index] * right[index];
  for (const Number sum : sums) total += sum;
  return total;
}

}  // namespace sedum
