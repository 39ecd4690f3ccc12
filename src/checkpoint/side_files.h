// The small JSON files beside a checkpoint's config: an embedding model's sentence-transformers
// pipeline, and a vision model's processor. Each is gathered into one object, for the config.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "platform/reservation.h"

namespace sedum {

inline constexpr std::uint64_t kMaxSettingsBytes = 16 << 20;

// The most memory that parsing takes for each byte of JSON, with the text itself.
inline constexpr std::size_t kMemoryPerJsonByte = 24;

// The file's size, capped at kMaxSettingsBytes. Zero if it is absent.
std::size_t json_file_bytes(const std::string& path);
// Reserves the memory to parse that much JSON. A config or a header of the usual size reserves
// nothing, so that a model's shape can be read, and its memory needs reported, under any ceiling.
Result<Reservation> reserve_for_json(std::size_t text_bytes);

// A file that is absent reads as an empty object.
Result<Json> read_object(const std::string& path);

struct Module {
  enum class Kind { kPooling, kDense, kNormalize };
  Kind kind;
  std::string folder;  // A plain name.
};

// The modules that follow the transformer in modules.json. None if there is no such file.
Result<std::vector<Module>> read_modules(const std::string& folder);

// These give null for a checkpoint that has none. A pipeline's `dense` layers are keyed by folder.
Result<Json> read_pipeline(const std::string& folder);
Result<Json> read_processor(const std::string& folder);

}  // namespace sedum
