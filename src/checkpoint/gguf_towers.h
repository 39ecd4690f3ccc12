// A GGUF model's towers, which are published beside it in a companion file, its "mmproj".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/gguf_file.h"

namespace sedum {

// Such as mmproj-model-f16.gguf.
bool is_companion_name(const std::string& path);
// Those of the names that are, with the most fitting precision first.
std::vector<std::string> companion_names(std::vector<std::string> names);
// The same, as paths, for the folder that a model is in.
std::vector<std::string> companions_beside(const std::string& model_path);

// A folder may hold many models. This says whether two headers are of the same one. Their names are
// only alike if one holds the other, as a fine-tune's may hold its base's.
enum class Kinship { kSame, kAlike, kUnrelated };
Kinship kinship_of(const GgufFile& towers, const GgufFile& model);

// The config.json of the whole model, given that of its decoder.
Result<Json> config_with_towers(Json text_config, const GgufFile& towers);

// The companion's name for a tensor of Transformers', or nothing if it is the decoder's.
std::optional<std::string> name_among_towers(std::string_view name);

}  // namespace sedum
