// The two checksums that the Hub publishes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/bytes.h"

struct sedum_foreign_hasher;

namespace sedum::store {

enum class DigestKind {
  kSha256,   // For files in large-file storage.
  kGitBlob,  // For the rest: SHA-1 of "blob <size>\0" and the content.
};

class Hasher {
 public:
  // `size` is that of the whole content.
  Hasher(DigestKind kind, std::uint64_t size);

  void update(Bytes bytes);
  // In lower-case hexadecimal.
  std::string digest() const;

 private:
  std::unique_ptr<sedum_foreign_hasher, void (*)(sedum_foreign_hasher*)> state_;
};

}  // namespace sedum::store
