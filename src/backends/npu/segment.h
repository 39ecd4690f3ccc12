// A segment's nodes as a net over one block of rows, which takes a job's rows a block at a time.
#pragma once

#include "backends/npu/job.h"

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

class Segment {
 public:
  // This is in lowering.cc.
  static Result<Segment> compile(const Schedule& schedule, std::size_t stage, const Device& device,
                                 NodeCounts& tally);

  std::size_t copied_bytes() const { return program_->copied_bytes(); }
  Status run(Job& job) const;

 private:
  Segment(NodeId first, std::vector<Port> ports, std::unique_ptr<Program> program)
      : first_(first), ports_(std::move(ports)), program_(std::move(program)) {}

  NodeId first_;
  std::vector<Port> ports_;  // The net's inputs and then its outputs.
  std::unique_ptr<Program> program_;
};

}  // namespace sedum::npu
