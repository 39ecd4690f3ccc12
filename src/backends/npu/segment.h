// A compiled segment, which takes a job's rows a block at a time.
#pragma once

#include "backends/npu/job.h"
#include "backends/npu/lowering.h"

namespace sedum::npu {

class Segment {
 public:
  static Result<Segment> compile(const Schedule& schedule, std::size_t stage, const Device& device,
                                 NodeCounts& tally);

  std::size_t copied_bytes() const { return program_->copied_bytes(); }
  Status run(Job& job) const;

 private:
  Segment(NodeId first, std::vector<Port> ports, std::unique_ptr<Program> program)
      : first_(first), ports_(std::move(ports)), program_(std::move(program)) {}

  NodeId first_;
  std::vector<Port> ports_;
  std::unique_ptr<Program> program_;
};

}  // namespace sedum::npu
