// Fetches the files of a repository that a model needs, resuming any part of one that is on disk.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "store/hub.h"

namespace sedum::store {

// So that a full disk is reported at the start, and not an hour into the download. Sizes come from
// the server, and a double cannot overflow.
Status check_space(double needed, const std::string& folder);

// Downloads into `folder` what conversion needs of a checkpoint, and nothing else. `check` is given
// the folder when all but the weights are in it, and can reject the model before they are fetched.
// It returns where the whole checkpoint is, which may be in the Hugging Face cache instead.
Result<std::string> download_checkpoint(const Repository& repository, const std::string& commit,
                                        const std::string& folder,
                                        const std::function<Status(const std::string&)>& check);

// Downloads one file into `folder`, and returns where it is. Each part of `path` must pass
// is_plain_name.
Result<std::string> download_file(const Repository& repository, const std::string& commit,
                                  const std::string& path, const std::string& folder);

// Is given the path of a GGUF file of which only the start has come, with that of any companion
// beside it, and can reject the model. After kCut it is called again with twice as much.
enum class HeaderVerdict { kCut, kAlone, kWithCompanion };
using HeaderCheck = std::function<Result<HeaderVerdict>(const std::string& path)>;
// A header holds the vocabulary, which takes from one to about fifteen megabytes.
inline constexpr std::uint64_t kFirstHeaderBytes = 1 << 20;

// As download_file, for a GGUF file or for the first part of a split one, with the other parts and
// any companion. The path that it returns may be in the Hugging Face cache.
Result<std::string> download_gguf(const Repository& repository, const std::string& commit,
                                  const std::string& path, const std::string& folder,
                                  const HeaderCheck& check);

}  // namespace sedum::store
