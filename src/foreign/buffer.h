// Owns what a call into the Rust libraries gave back: its result, or its reason for failing. Rust
// allocated that memory, so only Rust can free it.
#pragma once

#include <sedum_foreign.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"

namespace sedum {

class ForeignBuffer {
 public:
  ForeignBuffer() = default;
  ForeignBuffer(const ForeignBuffer&) = delete;
  ForeignBuffer& operator=(const ForeignBuffer&) = delete;
  ~ForeignBuffer() { sedum_foreign_buffer_free(buffer_); }

  sedum_foreign_buffer* out() { return &buffer_; }
  Bytes bytes() const { return {buffer_.data, buffer_.size}; }
  std::string text() const { return std::string(text_of(bytes())); }

  // For a result that is an array of structs. It is copied, since the buffer is not aligned.
  template <typename Value>
  std::vector<Value> values() const {
    std::vector<Value> result(buffer_.size / sizeof(Value));
    std::ranges::copy(bytes(), reinterpret_cast<std::uint8_t*>(result.data()));
    return result;
  }

  // Returns how many were appended.
  std::size_t append_floats(std::vector<float>& values) const {
    const std::size_t count = buffer_.size / sizeof(float);
    if (count == 0) return 0;
    const std::size_t old = values.size();
    values.resize(old + count);
    std::memcpy(&values[old], buffer_.data, count * sizeof(float));
    return count;
  }

  Error error(ErrorKind kind) const {
    std::string message = text();
    std::ranges::replace_if(message, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return {kind, std::move(message)};
  }

 private:
  sedum_foreign_buffer buffer_{};
};

}  // namespace sedum
