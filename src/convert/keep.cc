#include "convert/keep.h"

#include <algorithm>
#include <vector>

#include "quant/decode.h"

namespace sedum {
namespace {

void add_to_tile(const BlockType& type, const std::uint8_t* packed, std::size_t columns,
                 std::size_t lane, std::uint8_t* tile) {
  Block block;
  for (std::size_t index = 0; index < columns / type.layout.columns; ++index) {
    type.unpack(packed + index * type.packed_bytes, block);
    store_in_tile(type.layout, block, lane, tile + index * places_of(type.layout).end);
  }
}

}  // namespace

Encoding kept_encoding(const SourceWeight& weight, const WeightSpec& weight_spec,
                       bool keeps_blocks) {
  const Encoding stored = weight.stored_encoding();
  const BlockType* type = info_of(stored).blocks;
  if (type != nullptr && keeps_blocks)
    return weight_spec.multiplied ? tiles_encoding(*type) : stored;
  return is_float(stored) ? stored : Encoding::kF32;
}

Status write_by_rows(const Tensor& shape, Encoding encoding, ThreadPool& pool,
                     const ModelWriter::Sink& sink,
                     const std::function<void(std::size_t row, std::uint8_t* unit)>& write_row) {
  const std::size_t unit = unit_bytes(encoding, shape.columns);
  for (std::size_t start = 0; start < shape.rows; start += kKeptBatchRows) {
    const std::size_t rows = std::min(kKeptBatchRows, shape.rows - start);
    std::vector<std::uint8_t> batch(encoded_bytes(encoding, rows, shape.columns));
    pool.for_each(divide_up(rows, kTileRows), [&](std::size_t tile, std::size_t /*worker*/) {
      for (std::size_t row = tile * kTileRows; row < std::min(rows, (tile + 1) * kTileRows); ++row)
        write_row(start + row, &batch[row / unit_rows(encoding) * unit]);
    });
    SEDUM_TRY(sink(batch));
  }
  return {};
}

Status write_kept(const SourceWeight& weight, Encoding encoding, ThreadPool& pool,
                  const ModelWriter::Sink& sink) {
  const Tensor tensor = weight.tensor();
  return write_by_rows(tensor, encoding, pool, sink, [&](std::size_t row, std::uint8_t* unit) {
    std::vector<std::uint8_t> scratch;
    if (is_tiled(encoding)) {
      add_to_tile(*info_of(encoding).blocks, weight.stored_row(row, scratch), tensor.columns,
                  row % kTileRows, unit);
    } else if (encoding == weight.stored_encoding()) {
      std::copy_n(weight.stored_row(row, scratch), unit_bytes(encoding, tensor.columns), unit);
    } else {
      decode_row(tensor, row, reinterpret_cast<float*>(unit));
    }
  });
}

}  // namespace sedum
