// RoPE's frequencies, for each kind of scaling that checkpoints have.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/portable_math.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

// Llama 3 slows the channels that turn less than `low` times over the original context, keeps those
// that turn more than `high` times, and blends between.
void stretch_long_waves(std::vector<float>& frequencies, const Config& scaling) {
  const float factor = scaling.number("factor");
  const float low = scaling.number("low_freq_factor");
  const float high = scaling.number("high_freq_factor");
  const float context = scaling.number("original_max_position_embeddings");
  for (float& frequency : frequencies) {
    const float turns = context * frequency / (2 * std::numbers::pi_v<float>);
    const float kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    frequency = (1 - kept) * frequency / factor + kept * frequency;
  }
}

std::vector<float> slowed(std::vector<float> frequencies, const Config& settings,
                          const std::string& key) {
  const std::vector<float> factors = settings.numbers(key);
  if (factors.size() != frequencies.size() || std::ranges::count(factors, 0) > 0) {
    settings.refuse(formatted("a `{}` that is not {} numbers above zero", key, frequencies.size()));
    return frequencies;
  }
  std::ranges::transform(frequencies, factors, frequencies.begin(), std::divides());
  return frequencies;
}

RopeTable long_rope(const std::vector<float>& frequencies, const Config& config,
                    const Config& settings) {
  const std::string key = "original_max_position_embeddings";
  const std::size_t trained = (config.has(key) ? config : settings).size(key, {.least = 2});
  const auto length = static_cast<float>(trained);
  const float stretch =
      settings.number("factor", config.number("max_position_embeddings") / length);
  const float magnitude =
      stretch <= 1 ? 1 : std::sqrt(1 + portable::log(stretch) / portable::log(length));
  return {.frequencies = slowed(frequencies, settings, "short_factor"),
          .magnitude = settings.number("attention_factor", magnitude),
          .long_frequencies = slowed(frequencies, settings, "long_factor"),
          .short_context = trained};
}

// YaRN slows the pairs that turn less than `beta_slow` times over the original context, keeps those
// that turn more than `beta_fast` times, and blends between by the pair's number.
RopeTable yarn(std::vector<float> frequencies, float theta, const Config& config,
               const Config& settings) {
  const float longest = config.number("max_position_embeddings", 2048);
  const double context = settings.number("original_max_position_embeddings", longest);
  const float factor = settings.number("factor", longest / static_cast<float>(context));
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(context / (2 * std::numbers::pi * times)) / std::log(double{theta});
  };
  double low = pair_that_turns(settings.number("beta_fast", 32));
  double high = pair_that_turns(settings.number("beta_slow", 1));
  if (settings.flag("truncate", true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  if (high == low) high += 1e-3;
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    const auto slow =
        static_cast<float>(std::clamp((static_cast<double>(pair) - low) / (high - low), 0.0, 1.0));
    frequencies[pair] = frequencies[pair] / factor * slow + frequencies[pair] * (1 - slow);
  }

  const auto gain = [&](float strength) {
    return factor <= 1 ? 1 : 1 + 0.1F * strength * portable::log(factor);
  };
  const float above = settings.number_or_zero("mscale");
  const float below = settings.number_or_zero("mscale_all_dim");
  const float magnitude = above > 0 && below > 0 ? gain(above) / gain(below) : gain(1);
  return {.frequencies = std::move(frequencies),
          .magnitude = settings.number("attention_factor", magnitude)};
}

}  // namespace

Config rope_settings(const Config& config) {
  return config.child(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
}

RopeTable read_rope(const Config& config, const Config& settings, std::size_t head_dim,
                    const std::string& theta_key) {
  const std::string kind = settings.text("rope_type", settings.text("type", "default"));
  const float theta = settings.number("rope_theta", config.number(theta_key, 10000));
  const double share =
      settings.number("partial_rotary_factor", config.number("partial_rotary_factor", 1));
  // The margin keeps a share such as 0.7, which f32 rounds down, from losing a channel.
  const auto turned =
      static_cast<std::size_t>(std::min(share, 1.0) * static_cast<double>(head_dim) + 1e-3);
  // A proportional table pairs channels across the whole head, and leaves the later pairs still.
  const std::size_t width = kind == "proportional" ? head_dim : turned;
  if (width % 2 != 0 || share > 1) {
    config.refuse(formatted("RoPE on {:g} of a `head_dim` of {}", share, head_dim));
  }

  // In f32 throughout, as in Transformers: far positions magnify any other rounding.
  std::vector<float> frequencies(width / 2);
  for (std::size_t pair = 0; pair < turned / 2; ++pair) {
    frequencies[pair] =
        1 / portable::pow(theta, static_cast<float>(2 * pair) / static_cast<float>(width));
  }

  if (kind == "longrope" || kind == "su") return long_rope(frequencies, config, settings);
  if (kind == "yarn") return yarn(frequencies, theta, config, settings);
  if (kind == "per_pair") return {slowed(frequencies, settings, "factors")};  // From GGUF.
  if (kind == "llama3") {
    stretch_long_waves(frequencies, settings);
  } else if (kind == "linear" || kind == "proportional") {
    const float factor =
        kind == "linear" ? settings.number("factor") : settings.number("factor", 1);
    for (float& frequency : frequencies) frequency /= factor;
  } else if (kind != "default") {
    config.refuse(formatted("RoPE scaling of type `{}`", kind));
  }
  return {frequencies};
}

}  // namespace sedum
