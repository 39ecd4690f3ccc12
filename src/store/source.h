// Works out what a model's name refers to: a file or folder on disk, something on the Hub, or a
// URL.
#pragma once

#include <string>

#include "base/result.h"
#include "http/url.h"

namespace sedum::store {

struct Source {
  enum class Kind {
    kModelFile,      // A .sedum file, used where it is.
    kFolder,         // A checkpoint folder.
    kGgufFile,       // Or the first part of one.
    kHubCheckpoint,  // owner/name, or a name from the catalogue
    kHubModelFile,   // owner/name/file.sedum
    kHubGgufFile,    // owner/name/file.gguf, or owner/name:Q4_K_M
    kUrl,            // Of a .sedum or GGUF file. Only its content tells which.
  };
  Kind kind;
  std::string
      name;  // A canonical path, name_of_url, or a name on the Hub; for kModelFile, as given.
  std::string repository;  // owner/name, for the Hub's kinds. Each part passes is_plain_name.
  std::string file;        // The path inside the repository, for its files. Likewise.
  std::string tag;         // In place of `file`, the quantisation to look for among its GGUF files.
  Url url;

  bool is_local() const { return repository.empty() && kind != Kind::kUrl; }
  bool is_gguf() const { return kind == Kind::kGgufFile || kind == Kind::kHubGgufFile; }
};

// What a model from this URL is stored, listed and reported as. A password or a query may be a
// secret, so a checksum after a `#` stands for them. Such a name is its own name, and anything
// that is not a URL is too.
std::string name_of_url(const std::string& text);

// What exists on disk wins over a name on the Hub, as it does in Transformers.
Result<Source> identify(const std::string& name);

// Changes whenever a file that conversion could read is added, removed or rewritten. It looks only
// at sizes and times, since it is computed at every start.
enum class Companions { kCounted, kLeftOut };
Result<std::string> fingerprint_of(const Source& source,
                                   Companions companions = Companions::kCounted);

}  // namespace sedum::store
