// A segment's nodes as a net over one block of rows.
#pragma once

#include "backends/npu/net.h"
#include "backends/npu/schedule.h"

namespace sedum::npu {

// What one of the net's inputs or outputs holds.
struct Port {
  enum class Kind {
    kRowsIn,
    kAngles,   // Of a RoPE.
    kWindow,   // The input of a filter or a subsampling, with the rows around the block.
    kInside,   // Which rows of a subsampling's halving lie within the input.
    kHistory,  // What a convolution carries into the block,
    kCarried,  // and that with the block's own inputs after it.
    kRowsOut,
    kExcess,  // For each row, zero unless a value that stays inside the net left fp16's range.
  };

  Kind kind;
  NodeId node;
  std::size_t halvings = 0;
};

// Returns its inputs and then its outputs.
std::vector<Port> lower(const Schedule& schedule, std::size_t stage,
                        const AcceleratorContext& context, Net& net);

}  // namespace sedum::npu
