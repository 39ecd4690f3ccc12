// From a Hugging Face checkpoint folder, or a GGUF file, to a .sedum file.
//
// The converter first runs the unquantised model on a built-in text (calibration.h). From each
// layer's inputs it learns SmoothQuant's scales (smoothing.h) and a low-rank form of GPTQ's error
// feedback (feedback.h), and from each attention whether an int8 KV cache will do (cache_plan.h).
// A backward pass (sensitivity.h) tells which caches can be narrower still, and where a budget of
// bits is best spent (budget.h). It then rounds each weight as its recipe says (recipe.h), straight
// into the kernels' layout, so that opening a model never has to repack anything.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/progress.h"
#include "base/result.h"

namespace sedum {

struct ConvertOptions {
  // "int3" to "int6", "int8", "f32" or, for a GGUF file, "original". Empty means the default.
  std::string quant;
  std::size_t threads = 0;  // Zero means the machine's default.
  Progress progress;
  double bits = 0;       // The size of a file of mixed widths, in bits for each parameter.
  std::string cache;     // "k8v4", "int8", "int16" or "f32". Empty means a choice for each layer.
  std::string lora;      // The folder of an adapter to merge.
  std::string sampling;  // A JSON object of defaults, which override the checkpoint's.
  std::string prompts;   // The same for an embedding model's prompts.
};

// The name under which a precision is stored. An unknown one is refused. None stays none,
// unless it is for a GGUF file, whose default is "original".
Result<std::string> canonical_quant(std::string_view quant, bool from_gguf);

// The default for the model in a checkpoint folder or a .sedum file. It is int4, except for
// embedding models and Whisper, whose results it would change too much.
Result<std::string> default_quant(const std::string& path);

// Checks all but the weights, so that a model that is not supported, or that the memory ceiling has
// no room to convert, is refused before they are downloaded.
Status check_convertible(const std::string& folder, const ConvertOptions& options);

// The file appears whole or not at all.
Status convert(const std::string& source, const std::string& destination,
               const ConvertOptions& options);

}  // namespace sedum
