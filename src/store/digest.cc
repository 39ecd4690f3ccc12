#include "store/digest.h"

#include <sedum_foreign.h>

#include <array>

#include "base/result.h"

namespace sedum::store {

Hasher::Hasher(DigestKind kind, std::uint64_t size)
    : state_(sedum_foreign_hasher_new(kind == DigestKind::kSha256 ? 256 : 160),
             sedum_foreign_hasher_free) {
  if (kind == DigestKind::kGitBlob) update(bytes_of(formatted("blob {}{}", size, '\0')));
}

void Hasher::update(Bytes bytes) {
  if (!bytes.empty()) sedum_foreign_hasher_update(state_.get(), bytes.data(), bytes.size());
}

std::string Hasher::digest() const {
  std::array<std::uint8_t, 32> bytes{};
  const std::size_t size = sedum_foreign_hasher_digest(state_.get(), bytes.data());
  std::string text;
  for (const std::uint8_t byte : std::span(bytes).first(size)) text += formatted("{:02x}", byte);
  return text;
}

}  // namespace sedum::store
