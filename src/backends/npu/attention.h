// Runs attention nodes. The host says in a mask what each query sees, so one net serves causal
// layers, windows, bidirectional runs and packed sequences alike.
//
// A decoder's keys and values go into the CPU's cache first, and are read back from it. So the
// prompt attends to just what the reply will.
#pragma once

#include "backends/npu/attention_net.h"
#include "backends/npu/job.h"

namespace sedum::npu {

// The nets that were used last. The others are compiled again, or come from the cache on disk.
class AttentionPrograms {
 public:
  AttentionPrograms(const Device& device, NodeCounts& tally, std::size_t least_keys)
      : device_(device), tally_(tally), least_keys_(least_keys) {}

  AttentionShape shape_for(const Node& node, std::size_t keys) const {
    return AttentionShape::of(device_.context.model, node, std::max(keys, least_keys_));
  }

  // It lasts until the next call.
  Result<const Program*> find(const AttentionShape& shape);
  void release() { programs_.clear(); }

 private:
  const Device& device_;
  NodeCounts& tally_;
  std::size_t least_keys_;
  std::list<std::pair<AttentionShape, std::unique_ptr<Program>>> programs_;  // The latest first.
};

// Writes any keys and values that the node keeps. It makes a value only if that `is_wanted`.
Status attend(NodeId id, bool is_wanted, AttentionPrograms& programs, Job& job);

}  // namespace sedum::npu
