// What a model's name refers to.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace sedum::store {

struct Source {
  enum class Kind {
    kModelFile,      // A .sedum file, used where it is.
    kFolder,         // A checkpoint folder.
    kHubCheckpoint,  // owner/name
    kHubModelFile,   // owner/name/file.sedum
  };
  Kind kind;
  std::string name;        // As given, except that a folder's is its canonical path.
  std::string repository;  // owner/name, for the Hub's kinds. Every part is a plain name.
  std::string file;        // The path inside the repository, for kHubModelFile. The same holds.
};

// What exists on disk wins over a name on the Hub, as it does in Transformers.
Result<Source> identify(const std::string& name);

// Changes whenever a file that conversion could read is added, removed or rewritten. It looks only
// at sizes and times, since it is taken at every start.
Result<std::string> fingerprint(const std::string& folder);

}  // namespace sedum::store
