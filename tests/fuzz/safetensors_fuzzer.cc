#include "checkpoint/safetensors.h"
#include "read_ends.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sedum;
  Safetensors file("input");
  if (!file.add_bytes({data, size}, "input").ok()) return 0;
  for (const std::string& name : file.unused()) {
    if (const auto stored = file.stored(name); stored.ok()) read_ends(stored->tensor);
  }
  return 0;
}
