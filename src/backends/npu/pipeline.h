// One piece of work, an encoder or a decoder's prefill, compiled and ready to run.
#pragma once

#include "backends/npu/attention.h"
#include "backends/npu/segment.h"

namespace sedum::npu {

// All before those whose logits are wanted, and before any run of placeholders that would see
// those.
std::size_t prefilled_rows(const Step& step);

class Pipeline {
 public:
  static Result<std::unique_ptr<Pipeline>> create(Device& device, const Graph& graph);

  // A decoder's step must have some rows to prefill. The CPU runs the rest.
  Status run(const Step& step);

  void release_scratch() { attention_.release(); }
  std::size_t copied_bytes() const;
  // Of the nodes that were compiled at the start.
  double accepted_share() const { return accepted_share_; }

 private:
  Pipeline(Device& device, Schedule schedule);

  Status compile();
  Status run_stages(const Step& step);

  Device& device_;
  const Graph& graph_;
  Schedule schedule_;
  NodeCounts tally_;
  double accepted_share_ = 0;
  std::vector<Segment> segments_;  // In the order of their stages.
  AttentionPrograms attention_;
};

}  // namespace sedum::npu
