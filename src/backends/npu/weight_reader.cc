#include "backends/npu/weight_reader.h"

#include "backends/host_rows.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "quant/decode.h"
#include "quant/half.h"

namespace sedum::npu {

std::int8_t code_of(float value, float step) {
  return static_cast<std::int8_t>(step == 0 ? 0 : std::lrint(value / step));
}

std::optional<RunLayout> run_layout_of(const Tensor& weight) {
  if (!is_tiled(weight.encoding) || weight.residual != nullptr) return {};
  const IntegerFormat* format = info_of(weight.encoding).integers;
  if (format != nullptr && format->bits <= 4) return RunLayout{kGroupSize, true, false};
  const BlockType* type = info_of(weight.encoding).blocks;
  if (type == nullptr) return {};
  const CodeKind kind = type->layout.kind;
  return RunLayout{run_of(kind), kind != CodeKind::kTable && bits_of(kind) <= 4,
                   type->layout.has_floors};
}

std::size_t hadamard_block_of(const Tensor& weight) {
  return uses_hadamard(weight.encoding) ? weight.hadamard_block
                                        : hadamard_block_for(weight.columns);
}

// Without random signs, the transform would pile a block's floor into one value.
std::vector<float> smoothing_of(const Tensor& weight) {
  if (uses_hadamard(weight.encoding)) return {weight.smoothing, weight.smoothing + weight.columns};
  std::vector<float> signs(weight.columns);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): they must always be the same.
  for (float& sign : signs) sign = random() % 2 == 0 ? 1 : -1;
  return signs;
}

WeightReader::WeightReader(const Tensor& weight, const Mapping& file)
    : weight_(weight),
      file_(file),
      unit_(unit_bytes(weight.encoding, weight.columns)),
      row_(padded_width(weight.columns)) {
  if (weight.residual != nullptr) residual_.resize(unit().residual_plane().bytes());
  if (info_of(weight.encoding).blocks != nullptr) signs_ = smoothing_of(weight);
}

Status WeightReader::seek(std::size_t row) {
  const std::size_t lanes = unit_rows(weight_.encoding);
  lane_ = row % lanes;
  bool was_read =
      unit_index_ == row / lanes ||
      file_.read({weight_.data + row / lanes * unit_.size(), unit_.size()}, unit_.data());
  if (const std::size_t size = residual_.size() / lanes; size > 0)
    was_read &= file_.read({weight_.residual + row * size, size}, &residual_[lane_ * size]);
  if (!was_read) return weights_unreadable();
  unit_index_ = row / lanes;
  return {};
}

// The rows that were last read, as a tensor of their own.
Tensor WeightReader::unit() const {
  Tensor part = weight_;
  part.rows = unit_rows(weight_.encoding);
  part.data = unit_.data();
  if (part.residual != nullptr) part.residual = residual_.data();
  return part;
}

std::span<const float> WeightReader::restored() {
  restore_row(unit(), lane_, row_.data());
  return std::span(row_).first(weight_.columns);
}

std::span<const float> WeightReader::rotated() {
  decode_planes(unit(), lane_, row_.data());
  if (uses_hadamard(weight_.encoding)) return row_;
  std::ranges::transform(signs_, row_, row_.begin(), std::multiplies());
  hadamard(row_, hadamard_block_of(weight_));
  return row_;
}

float WeightReader::row_scale() const {
  return read_unaligned<float>(&unit_[lane_ * sizeof(float)]);
}

const WeightReader::Runs& WeightReader::runs() {
  runs_.codes.clear();
  runs_.steps.clear();
  runs_.floors.clear();
  const BlockType* type = info_of(weight_.encoding).blocks;
  type == nullptr ? unpack_sub_scaled() : unpack_blocks(*type);
  return runs_;
}

void WeightReader::unpack_sub_scaled() {
  const IntegerFormat& format = *info_of(weight_.encoding).integers;
  const std::span<const float> values = rotated();
  for (std::size_t group = 0; group < values.size() / kGroupSize; ++group) {
    const auto sub_scale =
        static_cast<float>(sub_scale_in_tile(format, unit_.data(), lane_, group));
    const float step = runs_.steps.emplace_back(sub_scale * row_scale());
    for (const float value : values.subspan(group * kGroupSize, kGroupSize))
      runs_.codes.push_back(code_of(value, step));
  }
}

void WeightReader::unpack_blocks(const BlockType& type) {
  const BlockLayout& layout = type.layout;
  // Codes with floors have no sign. They are centred, and their floors make up for it.
  const int centre = layout.has_floors ? 1 << (bits_of(layout.kind) - 1) : 0;
  Block block;
  for (std::size_t start = 0; start < unit_.size(); start += places_of(layout).end) {
    load_from_tile(layout, &unit_[start], lane_, block);
    for (std::size_t run = 0; run < layout.columns / run_of(layout.kind); ++run) {
      const float step = runs_.steps.emplace_back(from_f16(block.scale) * block.sub_scales[run]);
      runs_.floors.push_back(from_f16(block.floor) * block.sub_floors[run] - step * centre);
    }
    for (const std::uint8_t code : std::span(block.codes).first(layout.columns)) {
      const int value = layout.kind == CodeKind::kTable ? +layout.table[code] : +code;
      runs_.codes.push_back(static_cast<std::int8_t>(value - layout.zero - centre));
    }
  }
}

}  // namespace sedum::npu
