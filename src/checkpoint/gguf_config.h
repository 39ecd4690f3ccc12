// Translates a GGUF file's metadata into the equivalent config.json, so that one function builds a
// family from either.
#pragma once

#include "checkpoint/gguf_file.h"

namespace sedum {

Result<Json> gguf_config(const GgufFile& file);

}  // namespace sedum
