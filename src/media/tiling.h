// Image preprocessing for vision models, with the results of Transformers' processors.
//
// A vision tower takes images of a bounded size, so each family resizes a picture and cuts it into
// tiles in its own way, and writes its own tokens around them in the prompt. The work is in two
// steps. lay_out() needs only the image's size, and gives that text. cut() decodes the pixels. A
// single step, as in Transformers, would decode every image of a conversation at every turn, even
// those that are already in the KV cache.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "base/token.h"
#include "media/image.h"
#include "media/pixels.h"
#include "media/tiler.h"
#include "nn/vision_config.h"

namespace sedum {

class Tokenizer;

class Tiling {
 public:
  // `processor` is one
  // flat object: preprocessor_config.json, overlaid with processor_config.json's "image_processor"
  // and its other keys. Absent keys have Transformers' defaults. Settings that are not implemented,
  // out of range or at odds with `vision` are refused, so no tile ever has more than
  // vision.most_patches.
  static Result<Tiling> read(std::string_view model_type, const Json& processor,
                             const VisionConfig& vision);

  // What the chat template writes for an image.
  std::string_view placeholder() const { return tiler_.placeholder; }
  // The token whose embedding is replaced by a row of the tower's output.
  std::string_view image_token() const { return tiler_.image_token; }
  Result<Token> image_token_in(const Tokenizer& tokenizer) const;

  struct Layout {
    std::vector<Grid> tiles;  // In the prompt's order.
    // Replaces the placeholder. It has one image_token() for each tile, where the processor has a
    // run of them.
    std::string markup;
  };
  Layout lay_out(ImageSize size) const;
  // One for each of the layout's tiles. The image is decoded once, and is never held whole.
  Result<std::vector<Rgb>> cut(const Image& image) const;

  struct CuttingBytes {
    std::size_t peak = 0;   // The most that cut() holds at once, which its caller reserves.
    std::size_t tiles = 0;  // Its result.
  };
  CuttingBytes cutting_bytes(const Image& image) const;
  // Normalised, with a row for each patch.
  std::vector<float> patches(const Rgb& tile) const;

 private:
  // For each channel, a look-up table from a byte to its rescaled and normalised value.
  using PixelValues = std::array<std::array<float, 256>, Rgb::kChannels>;

  static PixelValues read_pixel_values(ProcessorSettings& settings, const PixelDefaults& defaults);
  Grid grid_of(ImageSize size) const;

  Tiler tiler_;
  VisionConfig vision_{};
  PixelValues pixel_values_{};
};

}  // namespace sedum
