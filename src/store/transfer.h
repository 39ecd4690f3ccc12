// Brings one file of a repository onto the disk, from the Hugging Face cache or from the network.
//
// Nothing marks a file as complete: whatever is there is hashed again, so it does not matter how
// the last attempt ended. After a failure, a partial file is kept for resuming unless it is known
// to be wrong.
#pragma once

#include <string>

#include "base/result.h"
#include "store/hub.h"

namespace sedum::store {

// Makes the file at `path` equal to `file`, fetching only what it lacks.
Status transfer(const Repository& repository, const RemoteFile& file, const std::string& path);

// Fetches at least its first `bytes`, which cannot be verified until the rest has come.
Status transfer_start(const Repository& repository, const RemoteFile& file, const std::string& path,
                      std::uint64_t bytes);

// Whether the file at `path` is equal to `file` already. It is only read.
Result<bool> is_intact(const Repository& repository, const RemoteFile& file,
                       const std::string& path);

}  // namespace sedum::store
