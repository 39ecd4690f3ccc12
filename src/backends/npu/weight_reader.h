// Reads a weight's rows from the file itself. Going through the mapping would bring in pages that
// the memory ceiling may have no room for.
#pragma once

#include <vector>

#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum::npu {

// Of a weight whose rows are runs of signed codes, each run with a scale of its own.
struct RunLayout {
  std::size_t size;
  bool fits_four_bits;
  bool has_floors;
};
std::optional<RunLayout> run_layout_of(const Tensor& weight);

class WeightReader {
 public:
  WeightReader(const Tensor& weight, const Mapping& file);

  // The rest are about this row.
  Status seek(std::size_t row);

  // As it was before it was rotated.
  std::span<const float> restored();
  // Of the padded width, and rotated even if it is not stored so.
  std::span<const float> rotated();
  // Only for tiles in Sedum's own formats.
  float row_scale() const;
  // Only for a weight that has a RunLayout. A value is its code x its run's step - its run's floor.
  struct Runs {
    std::vector<std::int8_t> codes;
    std::vector<float> steps;
    std::vector<float> floors;
  };
  const Runs& runs();

 private:
  Tensor unit() const;
  void unpack_sub_scaled();
  void unpack_blocks(const BlockType& type);

  const Tensor& weight_;
  const Mapping& file_;
  std::optional<std::size_t> unit_index_;
  std::size_t lane_ = 0;
  std::vector<std::uint8_t> unit_;
  std::vector<std::uint8_t> residual_;
  std::vector<float> row_;
  std::vector<float> signs_;  // Only for a block encoding.
  Runs runs_;
};

std::int8_t code_of(float value, float step);

// The H and d that go with WeightReader::rotated(), as Tensor has them.
std::size_t hadamard_block_of(const Tensor& weight);
std::vector<float> smoothing_of(const Tensor& weight);

}  // namespace sedum::npu
