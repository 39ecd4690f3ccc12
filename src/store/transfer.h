// Downloads one file from the Hub, resuming any part of it that is on disk.
#pragma once

#include <string>

#include "base/result.h"
#include "store/hub.h"

namespace sedum::store {

// Makes the file at `path` equal to `file`, fetching only what it lacks. Nothing marks a file as
// complete: whatever is there is hashed again, so it does not matter how the last attempt ended.
// After a failure, a partial file is kept for resuming unless it is known to be wrong.
Status transfer(const Repository& repository, const RemoteFile& file, const std::string& path);

}  // namespace sedum::store
