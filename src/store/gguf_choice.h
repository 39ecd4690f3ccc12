// Chooses among the GGUF files of a repository, which usually has one for each quantisation.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "store/hub.h"

namespace sedum::store {

// The tag that leaves the choice to Sedum.
inline constexpr std::string_view kDefaultTag = "default";

// The path of the model in `listing` that has `tag` in its name, as model-Q4_K_M.gguf has q4_k_m.
// Of a split model it is the first part. Empty if there is none.
std::string gguf_file_tagged(const Listing& listing, std::string_view tag);

// The same for a whole repository, with an error that names the files that it does have.
Result<std::string> choose_gguf_file(const Repository& repository, const std::string& commit,
                                     const std::string& tag);

}  // namespace sedum::store
