// The nodes that the host does, as it lays out the next net's input. They look rows up, move or
// pool them, which costs no more than copying them to the device would. The tables stay in the
// file.
#pragma once

#include "backends/npu/job.h"

namespace sedum::npu {

Status gather(NodeId id, Job& job);

// Makes the job's angles for a RoPE node, unless it has them: cosines, then sines, for each row.
Status gather_angles(NodeId id, Job& job);

}  // namespace sedum::npu
