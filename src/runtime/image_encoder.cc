#include "runtime/vision.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <utility>

#include "nn/siglip.h"
#include "runtime/model.h"

namespace sedum {
namespace {

constexpr std::size_t kSeenBytes = 32 << 20;

}  // namespace

Token PlacedTile::token(std::size_t row) const {
  const auto words = std::bit_cast<std::array<std::uint32_t, 8>>(image->digest());
  row += first_row;
  return static_cast<Token>((words[row % words.size()] ^ row) | 1U << 31);
}

const PlacedTile* tile_at(std::span<const PlacedTile> tiles, std::size_t position) {
  const auto tile = std::ranges::upper_bound(tiles, position, {}, &PlacedTile::end);
  return tile != tiles.end() && tile->position <= position ? &*tile : nullptr;
}

Result<std::unique_ptr<Vision>> Vision::create(const ModelSpec& graph, std::string_view config_json,
                                               const Tokenizer& tokenizer) {
  SEDUM_ASSIGN(const Json config, parse_json(config_json));
  SEDUM_ASSIGN(Tiling tiling, Tiling::read(graph.family, config[kProcessorKey], *graph.sight));
  SEDUM_ASSIGN(const Token token, tiling.image_token_in(tokenizer));
  return std::unique_ptr<Vision>(new Vision(*graph.sight, std::move(tiling), token));
}

std::size_t Vision::rows_of(const Image& image) const {
  std::size_t rows = 0;
  for (const Grid tile : tiling_.lay_out(image.size()).tiles) rows += rows_of(tile);
  return rows;
}

Result<Vision::Features> Vision::see(Model& model, const Image& image, const CacheScope& scope,
                                     const std::atomic<bool>* cancelled) {
  if (Features known = recall(image, scope)) return known;
  SEDUM_ASSIGN(Features features, encode(model, image, cancelled));
  keep(image, scope, features);
  return features;
}

void Vision::forget() {
  const std::lock_guard lock(mutex_);
  seen_.clear();
}

Vision::Features Vision::recall(const Image& image, const CacheScope& scope) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(seen_, [&](const auto& seen) { return seen.serves(image, scope); });
  if (found == seen_.end()) return nullptr;
  seen_.splice(seen_.begin(), seen_, found);
  return found->features;
}

void Vision::keep(const Image& image, const CacheScope& scope, const Features& features) {
  const std::lock_guard lock(mutex_);
  std::size_t bytes = features->bytes().size();
  seen_.remove_if([&](const auto& seen) {
    return seen.serves(image, scope) || (bytes += seen.features->bytes().size()) > kSeenBytes;
  });
  seen_.push_front({image.digest(), scope, features});
}

std::size_t Vision::feature_bytes(const Model& model, const Image& image) const {
  return rows_of(image) * model.spec().feature_width() * sizeof(float);
}

std::size_t Vision::patch_bytes() const {
  return sight_.most_patches * sight_.patch_floats() * sizeof(float);
}

std::size_t Vision::peak_bytes(const Model& model, const Image& image) const {
  const std::unique_ptr<State> state = model.new_state();
  const Grid grid = std::ranges::max(tiling_.lay_out(image.size()).tiles, {}, &Grid::size);
  // Only their number is read, so their pages are never touched.
  const std::size_t floats = grid.size() * sight_.patch_floats();
  const auto patches = std::make_unique_for_overwrite<float[]>(floats);
  const std::size_t tower = model.growth_to_encode(
      {.state = state.get(), .frames = {patches.get(), floats}, .grid = grid});
  const Tiling::CuttingBytes cutting = tiling_.cutting_bytes(image);
  return std::max(cutting.peak,
                  cutting.tiles + patch_bytes() + tower + feature_bytes(model, image));
}

Result<Vision::Features> Vision::encode(Model& model, const Image& image,
                                        const std::atomic<bool>* cancelled) {
  SEDUM_TRY(model.check_room(peak_bytes(model, image)));
  const Tiling::CuttingBytes cutting = tiling_.cutting_bytes(image);
  SEDUM_ASSIGN(Reservation reserved, Reservation::of(cutting.peak));
  SEDUM_ASSIGN(const std::vector<Rgb> tiles, tiling_.cut(image));

  // A committed mapping counts itself, so the features are reserved only until they have one.
  const std::size_t bytes = feature_bytes(model, image);
  reserved.shrink_to(cutting.tiles);
  SEDUM_TRY(reserved.grow_to(cutting.tiles + patch_bytes() + bytes));
  SEDUM_ASSIGN(Mapping features, Mapping::committed(bytes));
  reserved.shrink_to(cutting.tiles + patch_bytes());
  const std::size_t width = model.spec().feature_width();

  // It holds the tower's scratch, which so lasts no longer than this call.
  std::unique_ptr<State> state = model.new_state();
  const std::vector<Grid> grids = tiling_.lay_out(image.size()).tiles;
  auto* out = reinterpret_cast<float*>(features.data());
  for (std::size_t index = 0; index < tiles.size(); ++index) {
    const std::vector<float> patches = tiling_.patches(tiles[index]);
    SEDUM_TRY(model.encode(
        {.cancelled = cancelled, .frames = patches, .grid = grids[index], .features = out}, state));
    const std::size_t floats = rows_of(grids[index]) * width;
    SEDUM_TRY(model.check_finite({out, floats}));
    out += floats;
    ++encoded_tiles_;
  }
  return Features(std::make_shared<Mapping>(std::move(features)));
}

}  // namespace sedum
