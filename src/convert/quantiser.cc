#include "convert/quantiser.h"

#include <algorithm>

#include "quant/decode.h"
#include "quant/encode.h"

namespace sedum {

void Quantiser::add_column_squares(const Tensor& weight, std::span<double> sums) const {
  // A fixed number of slices, so that the sums do not depend on the thread count.
  constexpr std::size_t kSlices = 16;
  std::vector<std::vector<double>> slices(kSlices, std::vector<double>(weight.columns));
  pool.for_each(kSlices, [&](std::size_t slice, std::size_t /*worker*/) {
    std::vector<float> values(weight.columns);
    const std::size_t end = weight.rows * (slice + 1) / kSlices;
    for (std::size_t row = weight.rows * slice / kSlices; row < end; ++row) {
      decode_row(weight, row, values.data());
      for (std::size_t column = 0; column < weight.columns; ++column) {
        slices[slice][column] += static_cast<double>(values[column]) * values[column];
      }
    }
  });
  for (const std::vector<double>& slice : slices) {
    std::ranges::transform(sums, slice, sums.begin(), std::plus());
  }
}

Status Quantiser::encode(const Tensor& weight, const Recipe& recipe,
                         const ModelWriter::Sink& sink) const {
  constexpr std::size_t kBatchRows = 64 * kTileRows;
  const std::size_t width = padded_width(weight.columns);
  const Encoding written = recipe.residual ? Encoding::kInt4Rows : recipe.encoding;
  const std::size_t unit_size = unit_bytes(written, weight.columns);
  std::vector<float> inverses(width);
  std::ranges::transform(recipe.balance, inverses.begin(), [](float factor) { return 1 / factor; });

  for (std::size_t start = 0; start < weight.rows; start += kBatchRows) {
    const std::size_t rows = std::min(kBatchRows, weight.rows - start);
    std::vector<std::uint8_t> batch(encoded_bytes(written, rows, weight.columns));
    pool.for_each(divide_up(rows, kTileRows), [&](std::size_t tile, std::size_t /*worker*/) {
      std::vector<float> values(width);
      std::vector<std::uint8_t> first_plane(unit_bytes(recipe.encoding, weight.columns));
      for (std::size_t row = tile * kTileRows; row < std::min(rows, (tile + 1) * kTileRows); ++row) {
        std::ranges::fill(values, 0.0F);
        decode_row(weight, start + row, values.data());
        kernels.rotate(values.data(), inverses.data(), width, rotation_for(width), values.data());
        if (recipe.residual) encode_row(recipe.encoding, values, first_plane.data(), 0);
        encode_row(written, values, &batch[row / unit_rows(written) * unit_size],
                   row % unit_rows(written));
      }
    });
    SEDUM_TRY(sink(batch));
  }
  return {};
}

}  // namespace sedum
