// A vision model's eyes: they turn an image into rows for the decoder, once for each content.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "base/token.h"
#include "graph/graph.h"
#include "media/image.h"
#include "media/tiling.h"
#include "platform/mapping.h"
#include "runtime/cache_scope.h"
#include "text/tokenizer.h"

namespace sedum {

class Model;

// A run of a conversation's tokens that stands for one tile of an image.
struct PlacedTile {
  std::size_t position;
  std::size_t rows;
  std::size_t first_row;  // Among all the rows of its image.
  std::shared_ptr<const Image> image;

  std::size_t end() const { return position + rows; }
  // It spells part of the image's digest, so whatever compares tokens also compares images.
  Token token(std::size_t row) const;
};

// Null if there is none. `tiles` are in order.
const PlacedTile* tile_at(std::span<const PlacedTile> tiles, std::size_t position);

// Safe from any thread.
class Vision {
 public:
  // Floats, with a row for each token of each tile.
  using Features = std::shared_ptr<const Mapping>;

  static Result<std::unique_ptr<Vision>> create(const ModelSpec& graph, std::string_view config_json,
                                                const Tokenizer& tokenizer);

  const Tiling& tiling() const { return tiling_; }
  // The tokenizer's own, of which the prompt has one for each tile until they are placed.
  Token image_token() const { return image_token_; }
  std::size_t rows_of(Grid tile) const { return sight_.tokens_for(tile.size()); }
  std::size_t rows_of(const Image& image) const;
  // The features that see() gives, which last as long as its caller holds them.
  std::size_t feature_bytes(const Model& model, const Image& image) const;
  // The most that see() takes at once, from decoding to the tower, with those features. The image's
  // own bytes are reserved already, and are not part of this.
  std::size_t peak_bytes(const Model& model, const Image& image) const;

  // Runs the tower of `model`, which owns this, unless it has seen the image lately for
  // someone whose work `scope` may reuse.
  Result<Features> see(Model& model, const Image& image, const CacheScope& scope,
                       const std::atomic<bool>* cancelled);
  void forget();
  std::size_t encoded_tiles() const { return encoded_tiles_; }

 private:
  Vision(const VisionConfig& sight, Tiling tiling, Token image_token)
      : sight_(sight), tiling_(std::move(tiling)), image_token_(image_token) {}

  struct CachedFeatures {
    Image::Digest digest;
    CacheScope scope;
    Features features;

    bool serves(const Image& image, const CacheScope& reader) const {
      return digest == image.digest() && reader.may_reuse(scope);
    }
  };

  Features recall(const Image& image, const CacheScope& scope);
  void keep(const Image& image, const CacheScope& scope, const Features& features);
  std::size_t patch_bytes() const;
  Result<Features> encode(Model& model, const Image& image, const std::atomic<bool>* cancelled);

  VisionConfig sight_;
  Tiling tiling_;
  Token image_token_;
  std::mutex mutex_;
  std::list<CachedFeatures> seen_;  // The most recently used first.
  std::atomic<std::size_t> encoded_tiles_ = 0;
};

}  // namespace sedum
