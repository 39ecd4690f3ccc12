// Attention as a net with no weights: a block of queries against a bucket of keys. The host says in
// a mask what each query sees, so one net serves causal layers, windows, bidirectional runs and
// packed sequences alike.
//
// A decoder's keys and values go into the CPU's cache first, and are read back from it. So the
// prompt attends to just what the reply will.
#pragma once

#include "backends/npu/job.h"

namespace sedum::npu {

// The net's ports, with R for kBlockRows, are:
//   queries           [heads][sharing x R][head_dim], already scaled
//   keys, values      [heads][keys][head_dim]
//   mask              [heads if it is biased, else 1][R][keys]
//   distance queries  as the queries, and
//   distance keys     [heads][R + keys][head_dim], the greatest distance first, if it is relative
//   the result        [R][heads x sharing][head_dim]
struct AttentionShape {
  std::size_t heads;    // Key heads in one run.
  std::size_t sharing;  // Query heads for each.
  std::size_t head_dim;
  std::size_t keys;
  bool is_biased;
  bool is_relative;

  bool operator==(const AttentionShape&) const = default;
};

// The nets that were used last. The others are compiled again, or come from the cache on disk.
class AttentionPrograms {
 public:
  AttentionPrograms(const Device& device, NodeCounts& tally, std::size_t least_keys)
      : device_(device), tally_(tally), least_keys_(least_keys) {}

  // The one that serves a node whose queries see this many keys between them.
  AttentionShape shape_for(const Node& node, std::size_t keys) const;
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
