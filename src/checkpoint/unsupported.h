// Refuses the kinds of model that Sedum does not run, by the names that their users know them by.
// Otherwise the first sign of a reranker would be an unused tensor, after the whole download.
#pragma once

#include <span>
#include <string>

#include "base/json.h"
#include "base/result.h"

namespace sedum {

// The errors are kUnsupported. Their messages are to follow the model's name and a colon.

// By the names of the files in a repository or a folder, in which a folder may end in a slash.
Status check_published_format(std::span<const std::string> names);

// By the config.json in a folder, and the files of sentence-transformers beside it. Whatever is
// malformed passes, for the code that reads it to report.
Status check_checkpoint_kind(const std::string& folder);

// By a GGUF file's metadata.
Status check_gguf_kind(const Json& metadata);

}  // namespace sedum
