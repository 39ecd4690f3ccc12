#include "runtime/attachment_encoder.h"

#include <algorithm>

#include "media/log_mel.h"
#include "media/sound.h"
#include "runtime/executor.h"

namespace sedum {
namespace {

constexpr std::size_t kCachedFeatureBytes = 32 << 20;

}  // namespace

Result<AttachmentEncoder::Features> AttachmentEncoder::features_of(
    const Attachment& attachment, const CacheScope& scope, const std::atomic<bool>* cancelled) {
  if (Features known = find_cached(attachment, scope)) return known;
  SEDUM_ASSIGN(Features features, encode(attachment, cancelled));
  add_to_cache(attachment, scope, features);
  return features;
}

void AttachmentEncoder::clear_cache() {
  const std::lock_guard lock(mutex_);
  cache_.clear();
}

AttachmentEncoder::Features AttachmentEncoder::find_cached(const Attachment& attachment,
                                                           const CacheScope& scope) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      cache_, [&](const auto& cached) { return cached.serves(attachment, scope); });
  if (found == cache_.end()) return nullptr;
  cache_.splice(cache_.begin(), cache_, found);
  return found->features;
}

void AttachmentEncoder::add_to_cache(const Attachment& attachment, const CacheScope& scope,
                                     const Features& features) {
  const std::lock_guard lock(mutex_);
  std::size_t bytes = features->bytes().size();
  cache_.remove_if([&](const auto& cached) {
    return cached.serves(attachment, scope) ||
           (bytes += cached.features->bytes().size()) > kCachedFeatureBytes;
  });
  cache_.push_front({attachment.digest(), scope, features});
}

const Graph& AttachmentEncoder::tower_for(const Attachment& attachment) const {
  const ModelSpec& spec = executor_.model().spec();
  return attachment.as_image() != nullptr ? *spec.encoder() : spec.sound_tower();
}

std::size_t AttachmentEncoder::feature_bytes(const Attachment& attachment) const {
  const AttachmentProcessor* processor = executor_.model().attachment_processor();
  if (processor == nullptr) return 0;
  return processor->rows_of(attachment) * tower_for(attachment).result_width() * sizeof(float);
}

Grid AttachmentEncoder::largest_tile(const Attachment& attachment) const {
  const AttachmentProcessor* processor = executor_.model().attachment_processor();
  if (processor == nullptr) return {};
  return std::ranges::max(processor->lay_out(attachment).tiles, {}, &Grid::size);
}

// Of one tile. A clip's spectrogram is made from a padded copy of its samples.
std::size_t AttachmentEncoder::input_bytes(const Attachment& attachment) const {
  constexpr std::size_t kTransformBytes = 2 << 20;
  const std::size_t cells = largest_tile(attachment).size();
  const std::size_t bytes = cells * tower_for(attachment).input.columns * sizeof(float);
  if (attachment.as_image() != nullptr) return bytes;
  return bytes + cells * kFrameSamples * sizeof(float) + kTransformBytes;
}

Tiling::CuttingBytes AttachmentEncoder::cutting_bytes(const Attachment& attachment) const {
  if (const Sound* sound = attachment.as_sound()) {
    const std::size_t samples = sound->length() * sizeof(float);
    return {.peak = samples, .tiles = samples};
  }
  return executor_.model().attachment_processor()->tiling().cutting_bytes(*attachment.as_image());
}

std::size_t AttachmentEncoder::peak_bytes(const Attachment& attachment) const {
  const std::unique_ptr<State> state = executor_.new_state();
  const std::uint64_t tower = executor_.growth({.graph = &tower_for(attachment),
                                                .state = state.get(),
                                                .input = {.grid = largest_tile(attachment)}});
  const Tiling::CuttingBytes cutting = cutting_bytes(attachment);
  return std::max(cutting.peak, saturated_size(tower + cutting.tiles + input_bytes(attachment) +
                                               feature_bytes(attachment)));
}

Result<AttachmentEncoder::Features> AttachmentEncoder::encode(const Attachment& attachment,
                                                              const std::atomic<bool>* cancelled) {
  if (!kHasImages) return kImagesPart.absence();
  const AttachmentProcessor& processor = *executor_.model().attachment_processor();
  const Graph& tower = tower_for(attachment);
  SEDUM_TRY(MemoryBudget::shared().check(peak_bytes(attachment)));
  const Tiling::CuttingBytes cutting = cutting_bytes(attachment);
  SEDUM_ASSIGN(Reservation reserved, Reservation::of(cutting.peak));
  std::vector<Rgb> pixels;
  std::vector<float> samples;
  if (const Image* image = attachment.as_image()) {
    SEDUM_ASSIGN(pixels, processor.tiling().cut(*image));
  } else if (kHasSpeech) {
    SEDUM_ASSIGN(samples, attachment.as_sound()->decode());
  }
  const auto input_of = [&](std::size_t tile) {
    if (!kHasSpeech || attachment.as_image() != nullptr)
      return processor.tiling().patches(pixels[tile]);
    const AudioConfig& config = *executor_.model().spec().sound;
    const Sound::Clip clip = attachment.as_sound()->clips(config.most_samples())[tile];
    return LogMel(config, executor_.kernels())
        .of(std::span(samples).subspan(clip.first, clip.samples));
  };

  // A committed mapping counts itself, so the features are reserved only until they have one.
  const std::size_t bytes = feature_bytes(attachment);
  const std::size_t held = cutting.tiles + input_bytes(attachment);
  reserved.shrink_to(cutting.tiles);
  SEDUM_TRY(reserved.grow_to(held + bytes));
  SEDUM_ASSIGN(Mapping features, Mapping::committed(bytes));
  reserved.shrink_to(held);

  // It holds the tower's scratch, which so lasts no longer than this call.
  std::unique_ptr<State> state = executor_.new_state();
  const std::vector<Grid> grids = processor.lay_out(attachment).tiles;
  auto* out = reinterpret_cast<float*>(features.data());
  for (std::size_t index = 0; index < grids.size(); ++index) {
    const std::vector<float> input = input_of(index);
    const std::size_t rows = processor.tokens_of(attachment, grids[index]).size();
    SEDUM_TRY(executor_.with_recovery(state, [&](bool /*is_state_new*/) {
      return executor_.run({.graph = &tower,
                            .state = state.get(),
                            .input = {.values = input, .grid = grids[index]},
                            .output = {.rows = rows, .values = out},
                            .control = {.cancelled = cancelled}});
    }));
    const std::size_t floats = rows * tower.result_width();
    SEDUM_TRY(executor_.check_finite({out, floats}));
    out += floats;
    ++encoded_tiles_;
  }
  return Features(std::make_shared<Mapping>(std::move(features)));
}

}  // namespace sedum
