// Attention within a stream's chunks, in floats.
//
// A chunk has a few queries and under a hundred keys. So its queries are the columns of each
// product, and keys are read a row at a time, as the history holds them. The KV cache's kernels
// were rejected: its blocks of 64 positions would hold twice what a stream can see.
#pragma once

#include "backends/cpu/stages.h"

namespace sedum {

// The scratch that each thread needs.
std::size_t chunk_attention_floats(const ops::ChunkAttention& op);

void attend_by_chunks(const ops::ChunkAttention& op, const Buffer& out, const Pass& pass);

}  // namespace sedum
