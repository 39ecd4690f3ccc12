// One repository's part of the cache that Hugging Face's own client keeps. Sedum only reads it.
//
//   models--<owner>--<name>/refs/main                    the commit that was fetched last
//                          /blobs/<digest>               a file's content
//                          /snapshots/<commit>/<path>    a link to a blob, or else the file itself
//                          /trees/<commit>.json          every file of the commit, if it was listed
//
// Nothing here reads a file's content, so the caller must verify what it is given.
#pragma once

#include <optional>
#include <string>

#include "store/remote_file.h"

namespace sedum::store {

class HubCache {
 public:
  HubCache() = default;
  // `root` may be empty, for no cache.
  HubCache(const std::string& root, const std::string& repository);

  // Empty if the repository is not in the cache.
  std::string main_commit() const;
  // What the Hub would list, as far as the cache knows it. A file with no known digest is left out.
  Listing list(const std::string& commit, const std::string& folder) const;

  // The folder in which a commit's files have their own names.
  std::string snapshot(const std::string& commit) const;
  // Whether that folder has a file of this name and size.
  bool is_in_snapshot(const RemoteFile& file) const;
  // A file that should have the same content, perhaps from another commit. Empty if there is none.
  std::string find(const RemoteFile& file) const;

 private:
  std::optional<Listing> read_tree(const std::string& commit) const;
  Listing list_snapshot(const std::string& commit, const std::string& prefix) const;

  std::string folder_;  // Empty if the repository is not in the cache.
};

}  // namespace sedum::store
