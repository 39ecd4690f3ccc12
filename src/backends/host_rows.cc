#include "backends/host_rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/positions.h"
#include "kernels/top_k.h"
#include "quant/decode.h"

namespace sedum {
namespace {

void restore(const Tensor& table, std::size_t row, const Kernels& kernels, float* out) {
  if (!uses_hadamard(table.encoding)) return decode_row(table, row, out);
  const std::size_t width = padded_width(table.columns);
  decode_planes(table, row, out);
  kernels.hadamard(out, nullptr, width, table.hadamard_block, out);
  kernels.scale(out, 1, table.smoothing, width, out);
}

}  // namespace

void HostRows::gather(const Tensor& table, std::size_t row, float* out) const {
  if (pager == nullptr) return restore(table, row, kernels, out);
  // A table of just the unit that holds the row.
  Tensor unit = table;
  const std::size_t lane = row % unit_rows(table.encoding);
  const std::size_t bytes = unit_bytes(table.encoding, table.columns);
  unit.data = pager->fetch({table.data + row / unit_rows(table.encoding) * bytes, bytes}, fetched);
  if (table.residual != nullptr) {
    const std::size_t row_bytes = unit_bytes(Encoding::kInt4Rows, table.columns);
    const std::size_t lead = lane * row_bytes;
    unit.residual =
        pager->fetch({table.residual + row * row_bytes, row_bytes}, fetched + bytes + lead) - lead;
  }
  restore(unit, lane, kernels, out);
}

void HostRows::refine(const Tensor& head, const float* input, float* scratch,
                      std::span<float> logits) const {
  std::array<Scored, kRefinedLogits> storage{};
  const auto best = std::span(storage).first(std::min(kRefinedLogits, logits.size()));
  find_top_k(kernels, logits, best);

  Tensor plane = head.residual_plane();
  const std::size_t row_bytes = unit_bytes(plane.encoding, plane.columns);
  const std::size_t width = padded_width(plane.columns);
  for (const Scored& candidate : best) {
    plane.data = fetch({head.residual + candidate.token * row_bytes, row_bytes});
    decode_row(plane, 0, scratch);
    float* logit = &logits[candidate.token];
    kernels.multiply_f32({.weights = reinterpret_cast<std::uint8_t*>(scratch),
                          .outputs = 1,
                          .out = logit,
                          .addend = logit},
                         {input, 1, width, width});
  }
}

// In pieces, so that the three passes find them in the cache.
void HostRows::soft_cap(std::span<float> logits, float cap) const {
  constexpr std::size_t kPiece = 2048;
  for (std::size_t start = 0; start < logits.size(); start += kPiece) {
    float* piece = &logits[start];
    const std::size_t size = std::min(kPiece, logits.size() - start);
    kernels.scale(piece, 1 / cap, nullptr, size, piece);
    kernels.activate(Activation::kTanh, piece, nullptr, size, piece);
    kernels.scale(piece, cap, nullptr, size, piece);
  }
}

void pool_rows(Pooling pooling, const FloatRows& rows, std::size_t first, float* out) {
  const bool takes_max = pooling == Pooling::kMax;
  std::fill_n(out, rows.columns, takes_max ? -INFINITY : 0.0F);
  for (const auto [position, weight] : pooled_rows(pooling, first, rows.rows)) {
    const float* row = rows.values + position * rows.stride;
    for (std::size_t column = 0; column < rows.columns; ++column) {
      out[column] =
          takes_max ? std::max(out[column], row[column]) : out[column] + weight * row[column];
    }
  }
}

Error weights_unreadable() { return {ErrorKind::kIo, "the model's file can no longer be read"}; }

Status check_weights_were_read(Pager* pager) {
  if (pager == nullptr || !pager->take_failure()) return {};
  return weights_unreadable();
}

}  // namespace sedum
