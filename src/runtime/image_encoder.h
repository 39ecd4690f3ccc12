// Runs a vision tower, which turns an image into rows for the decoder. A conversation sends its
// images again with every request, so the latest results are kept, by the images' digests.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "media/image.h"
#include "platform/mapping.h"
#include "runtime/cache_scope.h"

namespace sedum {

class Executor;

// Safe from any thread.
class ImageEncoder {
 public:
  // Floats, with a row for each token of each tile.
  using Features = std::shared_ptr<const Mapping>;

  explicit ImageEncoder(Executor& executor) : executor_(executor) {}

  // Runs the tower, unless it has lately done so for someone whose work `scope` may reuse.
  Result<Features> features_of(const Image& image, const CacheScope& scope,
                               const std::atomic<bool>* cancelled);
  // The most that this takes at once, from decoding to the tower, with the features. The image's
  // own bytes are reserved already, and are not part of it.
  std::size_t peak_bytes(const Image& image) const;
  void clear_cache();
  std::size_t encoded_tiles() const { return encoded_tiles_; }

 private:
  struct CachedFeatures {
    Image::Digest digest;
    CacheScope scope;
    Features features;

    bool serves(const Image& image, const CacheScope& reader) const {
      return digest == image.digest() && reader.may_reuse(scope);
    }
  };

  Features find_cached(const Image& image, const CacheScope& scope);
  void add_to_cache(const Image& image, const CacheScope& scope, const Features& features);
  std::size_t feature_bytes(const Image& image) const;
  std::size_t patch_bytes() const;
  Result<Features> encode(const Image& image, const std::atomic<bool>* cancelled);

  Executor& executor_;
  std::mutex mutex_;
  std::list<CachedFeatures> cache_;  // The most recently used first.
  std::atomic<std::size_t> encoded_tiles_ = 0;
};

}  // namespace sedum
