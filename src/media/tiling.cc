#include "media/tiling.h"

#include <algorithm>
#include <cmath>
#include "text/tokenizer.h"

namespace sedum {
namespace {

Result<Tiler> read_tiler(std::string_view type, ProcessorSettings& settings,
                         const VisionConfig& vision) {
  if (type == "idefics3" || type == "smolvlm") return idefics3_tiler(settings, vision);
  if (type == "lfm2_vl" || type == "lfm2-vl") return lfm2_tiler(settings, vision);
  if (type == "gemma3") return gemma3_tiler(settings, vision);
  if (type == "gemma4") return gemma4_tiler(settings, vision);
  if (type == "qwen3_5" || type == "qwen3_5_moe") return qwen_tiler(settings, vision);
  return fail(ErrorKind::kUnsupported, "no image processor is known for the model type {:?}", type);
}

}  // namespace

Result<Tiling> Tiling::read(std::string_view model_type, const Json& processor,
                            const VisionConfig& vision) {
  if (vision.patch_pixels == 0 || vision.merged == 0 || vision.grid.size() > vision.most_patches) {
    return fail(ErrorKind::kCorrupt, "the vision tower's sizes disagree with each other");
  }
  ProcessorSettings settings(processor);
  Tiling tiling;
  SEDUM_ASSIGN(tiling.tiler_, read_tiler(model_type, settings, vision));
  tiling.vision_ = vision;
  tiling.pixel_values_ = read_pixel_values(settings, tiling.tiler_.pixels);
  SEDUM_TRY(settings.status());
  return tiling;
}

// With the roundings of Transformers, which folds the rescaling into the mean and the deviation.
Tiling::PixelValues Tiling::read_pixel_values(ProcessorSettings& settings,
                                              const PixelDefaults& defaults) {
  const double rescale =
      settings.flag("do_rescale", true) ? settings.number("rescale_factor", 1.0 / 255) : 1;
  const bool normalizes = settings.flag("do_normalize", defaults.normalizes);
  const std::array<double, 3> means = settings.by_channel("image_mean", defaults.means);
  const std::array<double, 3> deviations = settings.by_channel("image_std", defaults.deviations);

  PixelValues levels{};
  for (std::size_t channel = 0; channel < Rgb::kChannels; ++channel) {
    const auto full = static_cast<float>(1 / rescale);
    const float mean = static_cast<float>(means[channel]) * full;
    const float deviation = static_cast<float>(deviations[channel]) * full;
    for (std::size_t byte = 0; byte < levels[channel].size(); ++byte) {
      const auto level = static_cast<float>(byte);
      const float value =
          normalizes ? (level - mean) / deviation : level * static_cast<float>(rescale);
      levels[channel][byte] = defaults.is_centred ? 2 * (value - 0.5F) : value;
    }
    if (!std::ranges::all_of(levels[channel], [](float level) { return std::isfinite(level); })) {
      settings.refuse("image_std", "and rescale_factor must give finite values");
    }
  }
  return levels;
}

// Pixels past the last whole patch are dropped.
Grid Tiling::grid_of(ImageSize size) const {
  return {.height = size.height / vision_.patch_pixels, .width = size.width / vision_.patch_pixels};
}

Tiling::Layout Tiling::lay_out(ImageSize size) const {
  TilePlan plan = tiler_.plan(size);
  Layout layout{.markup = std::move(plan.markup)};
  for (const TilePlan::Step& step : plan.steps) {
    if (step.is_tile) layout.tiles.push_back(grid_of(step.size));
  }
  return layout;
}

Result<std::vector<Rgb>> Tiling::cut(const Image& image) const {
  const std::vector<TilePlan::Step> steps = tiler_.plan(image.size()).steps;
  std::vector<Resizer> resizers;
  for (const TilePlan::Step& step : steps) {
    if (!step.is_from_canvas)
      resizers.emplace_back(Resizer::Job{image.layout(), step.region, step.size, tiler_.filter});
  }
  SEDUM_TRY(image.decode([&](const std::uint8_t* row) {
    for (Resizer& resizer : resizers) resizer.push(row);
  }));

  std::vector<Rgb> tiles;
  Rgb canvas;
  auto resizer = resizers.begin();
  for (const TilePlan::Step& step : steps) {
    Rgb made = step.is_from_canvas ? resize(canvas, step.region, step.size, tiler_.filter)
                                   : std::move(*resizer++).finish();
    (step.is_tile ? tiles.emplace_back() : canvas) = std::move(made);
  }
  return tiles;
}

Tiling::CuttingBytes Tiling::cutting_bytes(const Image& image) const {
  const std::vector<TilePlan::Step> steps = tiler_.plan(image.size()).steps;
  const auto result_bytes = [](ImageSize size) { return size.pixels() * Rgb::kChannels; };
  const auto step_bytes = [&](const TilePlan::Step& step, const PixelLayout& source) {
    return result_bytes(step.size) +
           Resizer::Job{source, step.region, step.size, tiler_.filter}.scratch_bytes();
  };
  // The steps that read the image all run while it is decoded, and then wait for their turn.
  std::size_t waiting = 0;
  for (const TilePlan::Step& step : steps)
    waiting += step.is_from_canvas ? 0 : step_bytes(step, image.layout());

  CuttingBytes bytes{.peak = image.decoding_bytes() + waiting};
  ImageSize canvas;
  for (const TilePlan::Step& step : steps) {
    const std::size_t running = step.is_from_canvas ? step_bytes(step, {.size = canvas}) : 0;
    bytes.peak = std::max(bytes.peak, waiting + bytes.tiles + result_bytes(canvas) + running);
    if (!step.is_from_canvas) waiting -= step_bytes(step, image.layout());
    if (step.is_tile) {
      bytes.tiles += result_bytes(step.size);
    } else {
      canvas = step.size;
    }
  }
  return bytes;
}

std::vector<float> Tiling::patches(const Rgb& tile) const {
  const Grid grid = grid_of(tile.size);
  const std::size_t side = vision_.patch_pixels;
  const bool is_planar = vision_.order == PatchOrder::kChannelsFirst;
  const std::size_t channel_step = is_planar ? vision_.frames * side * side : 1;
  const std::size_t pixel_step = is_planar ? 1 : Rgb::kChannels;

  std::vector<float> values(grid.size() * vision_.patch_floats());
  for (std::size_t y = 0; y < grid.height * side; ++y) {
    const std::uint8_t* byte = &tile.bytes[y * tile.size.width * Rgb::kChannels];
    for (std::size_t column = 0; column < grid.width; ++column) {
      const std::size_t patch = y / side * grid.width + column;
      float* row = &values[patch * vision_.patch_floats() + y % side * side * pixel_step];
      for (std::size_t x = 0; x < side; ++x) {
        for (std::size_t channel = 0; channel < Rgb::kChannels; ++channel) {
          const float value = pixel_values_[channel][*byte++];
          for (std::size_t frame = 0; frame < vision_.frames; ++frame)
            row[x * pixel_step + channel * channel_step + frame * side * side] = value;
        }
      }
    }
  }
  return values;
}

Result<Token> Tiling::image_token_in(const Tokenizer& tokenizer) const {
  if (const std::optional<Token> token = tokenizer.find(image_token())) return *token;
  return fail(ErrorKind::kUnsupported, "its tokenizer lacks {}, which stands for images",
              image_token());
}

}  // namespace sedum
