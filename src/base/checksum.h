#pragma once

#include <cstdint>
#include <memory>

#include "base/bytes.h"

namespace sedum {

// XXH3, 64 bits, seed 0. Stored in files, so it can never change.
std::uint64_t checksum(Bytes bytes);

// The same, for bytes that arrive in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  ~RunningChecksum();

  void add(Bytes bytes);
  std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sedum
