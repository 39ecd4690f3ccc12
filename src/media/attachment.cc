#include "media/attachment.h"

#include <sedum_foreign.h>

#include "base/bytes.h"

namespace sedum {

Attachment::Attachment(std::string bytes, Reservation reserved)
    : reserved_(std::move(reserved)), bytes_(std::move(bytes)) {
  sedum_foreign_hasher* hasher = sedum_foreign_hasher_new(8 * sizeof digest_);
  sedum_foreign_hasher_update(hasher, bytes_of(bytes_).data(), bytes_.size());
  sedum_foreign_hasher_digest(hasher, digest_.data());
  sedum_foreign_hasher_free(hasher);
}

}  // namespace sedum
