#include "convert/grid.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "convert/keep.h"
#include "quant/decode.h"
#include "quant/half.h"

namespace sedum {
namespace {

using Group = std::span<const float, kGroupSize>;

constexpr int kGreatestNibble = 15;
// Of a group's largest weight. Rounding to bf16 moves a weight by up to half of this.
constexpr float kTolerance = 1.0F / 128;

struct Fit {
  std::array<std::uint8_t, kGroupSize> nibbles{};
  float step = 0;
  float worst_error = 0;

  float code(std::size_t index) const { return static_cast<float>(nibbles[index] - kNibbleBias); }
};

float peak_of(Group values) {
  return *std::ranges::max_element(values, {}, [](float value) { return std::abs(value); });
}

// The codes, if the peak is `steps` steps from zero, and then the step that fits them best. The
// peak's code is taken to be negative, since only that side reaches 8.
Fit fit_with(Group values, float peak, int steps) {
  Fit fit;
  float product = 0;
  float square = 0;
  for (std::size_t index = 0; index < kGroupSize; ++index) {
    const float place = values[index] / -peak * static_cast<float>(steps) + (kNibbleBias + 0.5F);
    fit.nibbles[index] = static_cast<std::uint8_t>(std::min<float>(place, kGreatestNibble));
    product += values[index] * fit.code(index);
    square += fit.code(index) * fit.code(index);
  }
  fit.step = product / square;
  for (std::size_t index = 0; index < kGroupSize; ++index)
    fit.worst_error =
        std::max(fit.worst_error, std::abs(values[index] - fit.step * fit.code(index)));
  return fit;
}

bool fits(const Fit& fit, float peak) { return fit.worst_error <= kTolerance * std::abs(peak); }

float rounded_to(Encoding type, float value) {
  if (type == Encoding::kBf16) return from_bf16(to_bf16(value));
  return type == Encoding::kF16 ? from_f16(to_f16(value)) : value;
}

// The checkpoint's own rounding blurs the step by a few of an f16's last places. This looks among
// those for one that gives back every weight.
std::optional<std::uint16_t> exact_step(const Fit& fit, Group values, Encoding type) {
  constexpr int kNeighbours = 16;
  for (int trial = 0; trial <= kNeighbours; ++trial) {
    const int offset = trial % 2 == 0 ? trial / 2 : -(trial + 1) / 2;
    const auto half = static_cast<std::uint16_t>(to_f16(fit.step) + offset);
    std::size_t same = 0;
    while (same < kGroupSize && rounded_to(type, from_f16(half) * fit.code(same)) == values[same])
      ++same;
    if (same == kGroupSize) return half;
  }
  return std::nullopt;
}

void recover(Group values, Encoding type, Block& block) {
  const float peak = peak_of(values);
  Fit best{.worst_error = INFINITY};
  best.nibbles.fill(kNibbleBias);
  std::optional<std::uint16_t> exact;
  for (int steps = kNibbleBias; steps > 0 && peak != 0 && !exact; --steps) {
    const Fit fit = fit_with(values, peak, steps);
    if (fits(fit, peak)) exact = exact_step(fit, values, type);
    if (exact || fit.worst_error < best.worst_error) best = fit;
  }
  block.scale = exact.value_or(to_f16(best.step));
  std::ranges::copy(best.nibbles, block.codes.begin());
}

// As GGUF packs it.
void store_in_row(const Block& block, std::uint8_t* out) {
  std::memcpy(out, &block.scale, sizeof block.scale);
  for (std::size_t index = 0; index < kGroupSize / 2; ++index)
    out[sizeof block.scale + index] = block.codes[index] | block.codes[index + kGroupSize / 2] << 4;
}

}  // namespace

bool lies_on_grid(const SourceWeight& weight) {
  constexpr std::size_t kSampledRows = 256;
  // Steps that are far from this range would lose bits in an f16.
  constexpr float kLeastPeak = 1e-4F;
  constexpr float kGreatestPeak = 6e4F;
  const Tensor tensor = weight.tensor();
  if (!is_float(weight.stored_encoding()) || tensor.columns % kGroupSize != 0) return false;

  const std::size_t rows = std::min(tensor.rows, kSampledRows);
  const std::size_t most_misfits = rows * tensor.columns / kGroupSize / 100;
  std::size_t misfits = 0;
  std::size_t judged = 0;
  std::vector<float> row(tensor.columns);
  for (std::size_t sample = 0; sample < rows && misfits <= most_misfits; ++sample) {
    decode_row(tensor, std::uint64_t{sample} * tensor.rows / rows, row.data());
    for (std::size_t start = 0; start < row.size(); start += kGroupSize) {
      const Group values(&row[start], kGroupSize);
      const float peak = peak_of(values);
      if (std::abs(peak) > kGreatestPeak) return false;
      if (peak == 0) continue;
      int steps = std::abs(peak) < kLeastPeak ? 0 : kNibbleBias;
      while (steps > 0 && !fits(fit_with(values, peak, steps), peak)) --steps;
      misfits += steps == 0 ? 1 : 0;
      ++judged;
    }
  }
  return judged > 0 && misfits <= judged / 100;
}

Encoding grid_encoding(const WeightSpec& weight_spec) {
  return weight_spec.multiplied ? tiles_encoding(q4_0_type()) : rows_encoding(q4_0_type());
}

Status write_grid(const SourceWeight& weight, Encoding encoding, ThreadPool& pool,
                  const ModelWriter::Sink& sink) {
  const Tensor tensor = weight.tensor();
  const std::size_t stride = unit_bytes(encoding, kGroupSize);
  return write_by_rows(tensor, encoding, pool, sink, [&](std::size_t row, std::uint8_t* unit) {
    std::vector<float> values(tensor.columns);
    decode_row(tensor, row, values.data());
    Block block;
    for (std::size_t start = 0; start < values.size(); start += kGroupSize, unit += stride) {
      recover(Group(&values[start], kGroupSize), weight.stored_encoding(), block);
      if (is_tiled(encoding)) {
        store_in_tile(q4_0_type().layout, block, row % kTileRows, unit);
      } else {
        store_in_row(block, unit);
      }
    }
  });
}

}  // namespace sedum
