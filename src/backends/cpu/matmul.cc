#include "backends/cpu/matmul.h"

#include <algorithm>

#include "quant/decode.h"

namespace sedum {

std::size_t MatmulInput::bytes_for(const Tensor& weight, std::size_t rows) {
  Carver measurer;
  const MatmulInput unplaced(weight, rows, measurer);
  return measurer.used();
}

MatmulInput::MatmulInput(const Tensor& weight, std::size_t rows, Carver& memory)
    : weight_(&weight), format_(activation_format(weight.encoding)), rows_(rows) {
  const std::size_t groups = divide_up(weight.columns, kGroupSize);
  switch (format_) {
    case ActivationFormat::kInt8PerRow:
      integers_ = {.rows = rows,
                   .groups = groups,
                   .codes = memory.take<std::uint8_t>(std::uint64_t{round_up(rows, kRowsPerPack)} *
                                                      groups * kGroupSize),
                   .scales = memory.take<float>(rows),
                   .totals = memory.take<std::uint32_t>(rows),
                   .group_offsets = memory.take<std::uint32_t>(kMaxGemvRows * groups)};
      break;
    case ActivationFormat::kInt8PerGroup:
      groups_ = {rows, groups, memory.take<ScaledGroup>(std::uint64_t{rows} * groups)};
      break;
    case ActivationFormat::kFloats:
      floats_ = memory.buffer(rows, weight.columns);
  }
}

const float* MatmulInput::transformed(const Kernels& kernels, const float* values,
                                      float* out) const {
  if (format_ != ActivationFormat::kInt8PerRow) return values;
  const std::size_t columns = weight_->columns;
  const std::size_t width = padded_width(columns);
  if (width > columns) {
    if (values != out) std::copy_n(values, columns, out);
    std::fill(out + columns, out + width, 0.0F);
    values = out;
  }
  kernels.hadamard(values, weight_->smoothing, width, weight_->hadamard_block, out);
  return out;
}

void MatmulInput::set_row(const Kernels& kernels, std::size_t row, const float* values) const {
  switch (format_) {
    case ActivationFormat::kInt8PerRow:
      return kernels.quantize(values, integers_, row);
    case ActivationFormat::kInt8PerGroup:
      return kernels.quantize_groups(values, groups_, row);
    case ActivationFormat::kFloats:
      std::copy_n(values, weight_->columns, floats_.row(row));
  }
}

void MatmulInput::prefetch_row() const {
  if (rows_ != 1 || format_ != ActivationFormat::kInt8PerRow) return;
  prefetch(integers_.codes, weight_->columns);
  prefetch(integers_.group_offsets, integers_.groups * sizeof(std::uint32_t));
}

void MatmulInput::multiply(const Kernels& kernels, const Tensor& weight, std::size_t first,
                           const Product& product, const WorkerScratch& scratch) const {
  const EncodingInfo info = info_of(weight.encoding);
  if (format_ == ActivationFormat::kInt8PerRow)
    return kernels.multiply_integers[info.integers->index](product, integers_);
  if (format_ == ActivationFormat::kInt8PerGroup)
    return kernels.multiply_blocks(product, info.blocks->layout, groups_);
  if (!is_float(weight.encoding)) return multiply_decoded(kernels, weight, first, product, scratch);
  if (weight.encoding == Encoding::kF16) return kernels.multiply_f16(product, float_rows());
  if (weight.encoding == Encoding::kBf16) return kernels.multiply_bf16(product, float_rows());
  kernels.multiply_f32(product, float_rows());
}

// For the converter, whose weights may be in a form that no kernel reads.
void MatmulInput::multiply_decoded(const Kernels& kernels, const Tensor& weight, std::size_t first,
                                   const Product& whole, const WorkerScratch& scratch) const {
  // Stored rows are read from the slice, which may have been fetched.
  Tensor slice = weight;
  slice.data = whole.weights;
  slice.first_computed_row += first;
  for (std::size_t done = 0; done < whole.outputs; done += kPanelRows) {
    const Product panel{.weights = reinterpret_cast<const std::uint8_t*>(scratch.decoded),
                        .outputs = std::min(kPanelRows, whole.outputs - done),
                        .out = whole.out + done,
                        .stride = whole.stride,
                        .bias = whole.bias == nullptr ? nullptr : whole.bias + done,
                        .addend = whole.addend == nullptr ? nullptr : whole.addend + done};
    for (std::size_t row = 0; row < panel.outputs; ++row)
      restore_row(slice, done + row, scratch.decoded + row * weight.columns);
    kernels.multiply_f32(panel, float_rows());
  }
}

// As much as is resident is one call, because even a short pause costs the stream of weights its
// lead. The bound lets a ceiling that falls in the middle of a step take effect.
void multiply(const Kernels& kernels, const Matmul& job, const WorkerScratch& scratch) {
  constexpr std::size_t kMostBytesInPlace = 4 << 20;
  const Tensor& weight = job.weight;
  const std::size_t tile_size = encoded_bytes(weight.encoding, kTileRows, weight.columns);
  const std::size_t panel_size = std::max(kPanelRows / kTileRows * tile_size, kLineBytes);
  for (std::size_t start = job.first, outputs = 0; start < job.end; start += outputs) {
    const std::size_t offset = start / kTileRows * tile_size;
    const auto slice_within = [&](std::size_t bytes) {
      outputs =
          std::min(std::max<std::size_t>(bytes / panel_size, 1) * kPanelRows, job.end - start);
      return Bytes(weight.data + offset, encoded_bytes(weight.encoding, outputs, weight.columns));
    };
    const std::uint8_t* data = nullptr;
    if (job.copy != nullptr) {
      data = job.pager->read(slice_within(kFetchedBytes), job.copy + offset);
    } else {
      const Bytes large = slice_within(kMostBytesInPlace);
      data = job.pager == nullptr ? large.data() : job.pager->in_place(large);
      if (data == nullptr && job.pager != nullptr)
        data = job.pager->fetch(slice_within(kFetchedBytes), scratch.fetched);
    }
    const std::size_t done = start - job.first;
    job.input.multiply(kernels, weight, start,
                       {.weights = data,
                        .outputs = outputs,
                        .out = job.out.data + done,
                        .stride = job.out.stride,
                        .bias = job.bias == nullptr ? nullptr : job.bias + done,
                        .addend = job.addend == nullptr ? nullptr : job.addend + done,
                        .panel = scratch.panel},
                       scratch);
  }
}

}  // namespace sedum
