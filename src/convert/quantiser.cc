#include "convert/quantiser.h"

#include <algorithm>

#include "convert/encode.h"
#include "convert/smoothing.h"
#include "quant/decode.h"

namespace sedum {
namespace {

// A fixed number of slices, so that the sums do not depend on the thread count.
constexpr std::size_t kSlices = 16;
constexpr std::size_t kBatchRows = 64 * kTileRows;

// H(W x factors) for `count` rows, as [padded width][kTileRows].
std::vector<float> rotated_tile(const Kernels& kernels, const Tensor& weight, std::size_t first,
                                std::size_t count, std::span<const float> factors) {
  const std::size_t width = factors.size();
  const std::size_t stride = width + 16;  // So that a column does not fall into one cache set.
  std::vector<float> rows(kTileRows * stride);
  for (std::size_t row = 0; row < count; ++row) {
    float* values = &rows[row * stride];
    decode_row(weight, first + row, values);
    kernels.hadamard(values, factors.data(), width, hadamard_block_for(width), values);
  }
  std::vector<float> tile(kTileRows * width);
  for (std::size_t column = 0; column < width; ++column) {
    for (std::size_t row = 0; row < kTileRows; ++row) {
      tile[column * kTileRows + row] = rows[row * stride + column];
    }
  }
  return tile;
}

}  // namespace

void Quantiser::add_column_squares(const Tensor& weight, std::span<double> sums) const {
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

std::size_t Quantiser::working_bytes(std::size_t rows, std::size_t columns) const {
  const std::size_t width = padded_width(columns);
  const std::size_t squares = (kSlices + 1) * width * sizeof(double);
  const std::size_t batch =
      encoded_bytes(Encoding::kInt8Tiles, std::min(rows, kBatchRows), columns);
  const std::size_t feedback = 2 * kMaxRank * width * sizeof(float);
  // A tile as floats, both ways round, and as codes; and a row as it is stored.
  const std::size_t each_thread = (kTileRows * (2 * sizeof(float) + 2) + 2 * sizeof(float)) * width;
  return std::max(squares, batch + feedback) + pool.size() * each_thread;
}

Status Quantiser::encode(const Tensor& weight, const Target& target,
                         const ModelWriter::Sink& sink) const {
  const Encoding written = target.residual ? Encoding::kInt4Rows : target.encoding;
  const Feedback feedback = feedback_for(target.inputs);
  const std::vector<float> inverses = inverses_of(target.smoothing);

  for (std::size_t start = 0; start < weight.rows; start += kBatchRows) {
    const std::size_t rows = std::min(kBatchRows, weight.rows - start);
    std::vector<std::uint8_t> batch(encoded_bytes(written, rows, weight.columns));
    pool.for_each(divide_up(rows, kTileRows), [&](std::size_t tile, std::size_t /*worker*/) {
      const std::size_t first = tile * kTileRows;
      const std::size_t count = std::min(kTileRows, rows - first);
      std::vector<float> values = rotated_tile(kernels, weight, start + first, count, inverses);
      std::uint8_t* out = &batch[encoded_bytes(written, first, weight.columns)];
      if (!target.residual) return encode_rows(kernels, written, feedback, values, count, out);
      std::vector<std::uint8_t> first_plane(encoded_bytes(target.encoding, count, weight.columns));
      encode_rows(kernels, target.encoding, feedback, values, count, first_plane.data());
      encode_rows(kernels, written, {}, values, count, out);
    });
    SEDUM_TRY(sink(batch));
  }
  return {};
}

}  // namespace sedum
