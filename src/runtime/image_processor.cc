#include "runtime/image_processor.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace sedum {

Token PlacedTile::token(std::size_t row) const {
  const auto words = std::bit_cast<std::array<std::uint32_t, 8>>(image->digest());
  row += first_row;
  return static_cast<Token>((words[row % words.size()] ^ row) | 1U << 31);
}

const PlacedTile* tile_at(std::span<const PlacedTile> tiles, std::size_t position) {
  const auto tile = std::ranges::upper_bound(tiles, position, {}, &PlacedTile::end);
  return tile != tiles.end() && tile->position <= position ? &*tile : nullptr;
}

Result<std::unique_ptr<ImageProcessor>> ImageProcessor::create(const ModelSpec& spec,
                                                               std::string_view config_json,
                                                               const Tokenizer& tokenizer) {
  SEDUM_ASSIGN(const Json config, parse_json(config_json));
  SEDUM_ASSIGN(Tiling tiling, Tiling::read(spec.family, config[kProcessorKey], *spec.vision));
  SEDUM_ASSIGN(const Token token, tiling.image_token_in(tokenizer));
  return std::unique_ptr<ImageProcessor>(
      new ImageProcessor(*spec.vision, std::move(tiling), token));
}

std::size_t ImageProcessor::rows_of(const Image& image) const {
  std::size_t rows = 0;
  for (const Grid tile : tiling_.lay_out(image.size()).tiles) rows += rows_of(tile);
  return rows;
}

}  // namespace sedum
