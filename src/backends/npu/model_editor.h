// Hands a net to the runtime through its model editor, which needs no protobuf.
#pragma once

#include "backends/npu/net.h"
#include "backends/npu/runtime.h"

namespace sedum::npu {

// What the runtime calls a net's value.
std::string name_of_slot(std::size_t id);

// This fills the net's constants, into memory that the model owns.
Result<Owned<OrtModel>> model_of(const Net& net, const Runtime& runtime);

}  // namespace sedum::npu
