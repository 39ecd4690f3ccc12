#pragma once

#include <cstddef>
#include <string_view>

namespace sedum {

// The bytes [begin, end) of some text.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  bool empty() const { return begin == end; }
  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

}  // namespace sedum
