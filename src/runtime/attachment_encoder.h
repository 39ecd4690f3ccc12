// Runs a tower, which turns a picture or a sound into rows for the decoder. A conversation sends
// its attachments again with every request, so the latest results are kept, by their digests.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "media/attachment.h"
#include "media/tiling.h"
#include "platform/mapping.h"
#include "runtime/cache_scope.h"

namespace sedum {

class Executor;

// Safe from any thread.
class AttachmentEncoder {
 public:
  // Floats, with a row for each token of each tile.
  using Features = std::shared_ptr<const Mapping>;

  explicit AttachmentEncoder(Executor& executor) : executor_(executor) {}

  // Runs the tower, unless it has lately done so for someone whose work `scope` may reuse.
  Result<Features> features_of(const Attachment& attachment, const CacheScope& scope,
                               const std::atomic<bool>* cancelled);
  // The most that this takes at once, from decoding to the tower, with the features. The
  // attachment's own bytes are reserved already, and are not part of it.
  std::size_t peak_bytes(const Attachment& attachment) const;
  void clear_cache();
  std::size_t encoded_tiles() const { return encoded_tiles_; }

 private:
  struct CachedFeatures {
    Attachment::Digest digest;
    CacheScope scope;
    Features features;

    bool serves(const Attachment& attachment, const CacheScope& reader) const {
      return digest == attachment.digest() && reader.may_reuse(scope);
    }
  };

  Features find_cached(const Attachment& attachment, const CacheScope& scope);
  void add_to_cache(const Attachment& attachment, const CacheScope& scope,
                    const Features& features);
  std::size_t feature_bytes(const Attachment& attachment) const;
  const Graph& tower_for(const Attachment& attachment) const;
  Grid largest_tile(const Attachment& attachment) const;
  std::size_t input_bytes(const Attachment& attachment) const;
  Tiling::CuttingBytes cutting_bytes(const Attachment& attachment) const;
  Result<Features> encode(const Attachment& attachment, const std::atomic<bool>* cancelled);

  Executor& executor_;
  std::mutex mutex_;
  std::list<CachedFeatures> cache_;  // The most recently used first.
  std::atomic<std::size_t> encoded_tiles_ = 0;
};

}  // namespace sedum
