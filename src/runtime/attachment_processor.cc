#include "runtime/attachment_processor.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/build.h"
#include "base/json.h"
#include "media/log_mel.h"
#include "media/sound.h"

namespace sedum {
namespace {

// Gemma 4's, which is the one family that hears.
constexpr std::string_view kSoundToken = "<|audio|>";
constexpr std::string_view kClipMarkup = "<|audio><|audio|><audio|>";

}  // namespace

Token PlacedTile::token(std::size_t row) const {
  const auto words = std::bit_cast<std::array<std::uint32_t, 8>>(attachment->digest());
  row += first_row;
  return static_cast<Token>((words[row % words.size()] ^ row) | 1U << 31);
}

const PlacedTile* tile_at(std::span<const PlacedTile> tiles, std::size_t position) {
  const auto tile = std::ranges::upper_bound(tiles, position, {}, &PlacedTile::end);
  return tile != tiles.end() && tile->position <= position ? &*tile : nullptr;
}

Coordinates coordinates_at(std::span<const PlacedTile> tiles, std::size_t position) {
  std::size_t saved = 0;
  for (const PlacedTile& tile : tiles) {
    if (tile.position > position) break;
    if (position < tile.end()) {
      const std::size_t start = tile.position - saved;
      const std::size_t row = position - tile.position;
      return {start, start + row / tile.grid.width, start + row % tile.grid.width};
    }
    saved += tile.rows - std::min(tile.rows, std::max(tile.grid.height, tile.grid.width));
  }
  return {position - saved, position - saved, position - saved};
}

Result<std::unique_ptr<AttachmentProcessor>> AttachmentProcessor::create(
    const ModelSpec& spec, std::string_view config_json, const Tokenizer& tokenizer) {
  SEDUM_ASSIGN(const Json config, parse_json(config_json));
  SEDUM_ASSIGN(Tiling tiling, Tiling::read(spec.family, config[kProcessorKey], *spec.vision));
  SEDUM_ASSIGN(const Token token, tiling.image_token_in(tokenizer));
  std::unique_ptr<AttachmentProcessor> processor(
      new AttachmentProcessor(spec, std::move(tiling), token));
  if (kHasSpeech && spec.sound) processor->sound_token_ = tokenizer.find(kSoundToken);
  return processor;
}

std::string_view AttachmentProcessor::placeholder_of(const Attachment& attachment) const {
  return attachment.as_image() != nullptr ? tiling_.placeholder() : kSoundToken;
}

Tiling::Layout AttachmentProcessor::lay_out(const Attachment& attachment) const {
  if (const Image* image = attachment.as_image()) return tiling_.lay_out(image->size());
  Tiling::Layout layout;
  for (const auto clip : attachment.as_sound()->clips(settings_.sound->most_samples())) {
    layout.tiles.push_back(settings_.sound->grid_for(LogMel::frames_for_tower(clip.samples)));
    layout.markup += kClipMarkup;
  }
  return layout;
}

Grid AttachmentProcessor::tokens_of(const Attachment& attachment, Grid tile) const {
  if (attachment.as_sound() != nullptr) return {tile.height / settings_.sound->frames_in_row, 1};
  return {tile.height / settings_.vision->merged, tile.width / settings_.vision->merged};
}

std::size_t AttachmentProcessor::rows_of(const Attachment& attachment) const {
  std::size_t rows = 0;
  for (const Grid tile : lay_out(attachment).tiles) rows += tokens_of(attachment, tile).size();
  return rows;
}

std::vector<PlacedTile> AttachmentProcessor::tiles_of(
    const std::shared_ptr<const Attachment>& attachment) const {
  std::vector<PlacedTile> tiles;
  std::size_t first_row = 0;
  for (const Grid tile : lay_out(*attachment).tiles) {
    const Grid grid = tokens_of(*attachment, tile);
    tiles.push_back(
        {.rows = grid.size(), .first_row = first_row, .grid = grid, .attachment = attachment});
    first_row += grid.size();
  }
  return tiles;
}

}  // namespace sedum
