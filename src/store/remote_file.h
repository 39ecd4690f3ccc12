// The files of a repository, as the Hub or its cache lists them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/ascii.h"
#include "store/digest.h"

namespace sedum::store {

struct RemoteFile {
  std::string path;  // Inside the repository.
  std::string commit;
  std::uint64_t size = 0;
  DigestKind digest_kind = DigestKind::kGitBlob;
  std::string digest;
};

// By path. A folder's path ends in a slash, and its RemoteFile is empty.
using Listing = std::map<std::string, RemoteFile>;

inline bool is_commit(std::string_view text) { return is_hex(text, 40); }

}  // namespace sedum::store
