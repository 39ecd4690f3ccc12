#include "nn/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sedum {
namespace {

// Llama 3 slows the channels that turn less than `low` times over the original context, keeps those
// that turn more than `high` times, and blends between.
void stretch_long_waves(RopeTable& table, const Config& scaling) {
  const float factor = scaling.number("factor");
  const float low = scaling.number("low_freq_factor");
  const float high = scaling.number("high_freq_factor");
  const float context = scaling.number("original_max_position_embeddings");
  for (float& frequency : table) {
    const float turns = context * frequency / (2 * std::numbers::pi_v<float>);
    const float kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    frequency = (1 - kept) * frequency / factor + kept * frequency;
  }
}

}  // namespace

RopeTable read_rope(const Config& config, std::size_t head_dim) {
  const Config scaling =
      config.child(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  const float theta = scaling.number("rope_theta", config.number("rope_theta", 10000));
  if (head_dim % 2 != 0) config.refuse(formatted("an odd `head_dim` of {}", head_dim));
  if (scaling.number("partial_rotary_factor", config.number("partial_rotary_factor", 1)) != 1) {
    config.refuse("`partial_rotary_factor`");
  }

  // In f32 throughout, as in Transformers: far positions magnify any other rounding.
  RopeTable table(head_dim / 2);
  for (std::size_t pair = 0; pair < table.size(); ++pair) {
    table[pair] = 1 / std::pow(theta, static_cast<float>(2 * pair) / static_cast<float>(head_dim));
  }

  const std::string kind = scaling.text("rope_type", scaling.text("type", "default"));
  if (kind == "llama3") {
    stretch_long_waves(table, scaling);
  } else if (kind == "linear") {
    const float factor = scaling.number("factor");
    for (float& frequency : table) frequency /= factor;
  } else if (kind != "default") {
    config.refuse(formatted("RoPE scaling of type `{}`", kind));
  }
  return table;
}

}  // namespace sedum
