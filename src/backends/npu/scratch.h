// Floats on the host, under the ceiling. They are kept for the next step, until release().
#pragma once

#include <list>

#include "backends/accelerator.h"

namespace sedum::npu {

class Scratch {
  struct Block {
    SharedReservation room;
    Mapping memory;
    bool is_taken = false;
  };

  struct GiveBack {
    Block* block;
    void operator()(float* /*values*/) const { block->is_taken = false; }
  };

 public:
  using Floats = std::unique_ptr<float, GiveBack>;

  explicit Scratch(const AcceleratorContext& context) : context_(context) {}

  // They have any content, and must not outlive this.
  Result<Floats> take(std::size_t count);
  void release();

 private:
  const AcceleratorContext& context_;
  std::list<Block> blocks_;  // The smallest first.
};

using Floats = Scratch::Floats;

}  // namespace sedum::npu
