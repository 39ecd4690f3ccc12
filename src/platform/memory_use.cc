#include "platform/memory_use.h"

#include <cstdlib>
#include <fstream>
#include <string>

namespace sedum {

MemoryUse memory_use() {
  MemoryUse use;
  std::ifstream status("/proc/self/status");
  for (std::string name, value; std::getline(status, name, ':') && std::getline(status, value);) {
    const std::uint64_t bytes = std::strtoull(value.c_str(), nullptr, 10) * 1024;
    if (name == "RssAnon") use.private_bytes = bytes;
    if (name == "RssFile" || name == "RssShmem") use.mapped_bytes += bytes;
    if (name == "VmHWM") use.peak_bytes = bytes;
  }
  return use;
}

}  // namespace sedum
