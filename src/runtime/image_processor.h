// How a vision model lays an image out in a prompt: which tiles it is cut into, and which tokens
// stand for them. It computes nothing; an ImageEncoder does that.
#pragma once

#include <memory>
#include <span>

#include "base/token.h"
#include "media/image.h"
#include "media/tiling.h"
#include "nn/model_spec.h"
#include "text/tokenizer.h"

namespace sedum {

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

class ImageProcessor {
 public:
  static Result<std::unique_ptr<ImageProcessor>> create(const ModelSpec& spec,
                                                        std::string_view config_json,
                                                        const Tokenizer& tokenizer);

  const Tiling& tiling() const { return tiling_; }
  // The tokenizer's own, of which the prompt has one for each tile until they are placed.
  Token image_token() const { return image_token_; }
  // How many of the decoder's tokens they become.
  std::size_t rows_of(Grid tile) const { return config_.tokens_for(tile.size()); }
  std::size_t rows_of(const Image& image) const;

 private:
  ImageProcessor(const VisionConfig& config, Tiling tiling, Token image_token)
      : config_(config), tiling_(std::move(tiling)), image_token_(image_token) {}

  VisionConfig config_;
  Tiling tiling_;
  Token image_token_;
};

}  // namespace sedum
