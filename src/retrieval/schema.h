// Creates the index's SQLite file, and recognises it when it is opened again.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "retrieval/database.h"
#include "retrieval/encoder.h"

namespace sedum::retrieval {

inline constexpr std::string_view kFileName = "index.sqlite";
inline constexpr std::int64_t kFormatVersion = 1;

// The embedding model of an index. It is known by what it computes, since the same checkpoint may
// be converted to other bytes by a later release or on another machine.
struct ModelIdentity {
  std::string name;
  std::vector<float> fingerprint;  // The unit vector of a fixed sentence.
  Prompts prompts;
};

// With `if_new`, an index that does not exist is made for that model.
Result<std::unique_ptr<Database>> open_database(const std::string& folder,
                                                const ModelIdentity* if_new);

// Another process may be a newer release, and change the version while the index is open.
Status check_version(Database& database);

Result<ModelIdentity> read_identity(Database& database);

}  // namespace sedum::retrieval
