// A checksum over a folder of what a provider compiled. Providers trust those bytes, so they get
// none that have changed.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace sedum::npu {

// The checksum's file keeps these too, since a compiled graph no longer has its nodes.
struct NodeCounts {
  std::uint32_t accepted = 0;  // By the provider. The runtime runs the rest on the CPU.
  std::uint32_t all = 0;
};

Status write_checksum(const std::string& folder, NodeCounts nodes);
Result<NodeCounts> verify_checksum(const std::string& folder);

}  // namespace sedum::npu
