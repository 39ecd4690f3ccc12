// One thread's part of a matrix product, whatever the weight's encoding and wherever its bytes are.
// The stages for linear layers and for experts decide how to share the work out.
#pragma once

#include "backends/cpu/workspace.h"
#include "platform/pager.h"

namespace sedum {

// The rows that a weight is multiplied by, in the form that its encoding wants.
class MatmulInput {
 public:
  // It is no less for more rows.
  static std::size_t bytes_for(const Tensor& weight, std::size_t rows);

  MatmulInput() = default;
  // The weight must outlive this. It serves any other that takes its input in the same form.
  MatmulInput(const Tensor& weight, std::size_t rows, Carver& memory);

  std::size_t rows() const { return rows_; }

  // The row after any smoothing and Hadamard transform: where it was, or in `out`, which has room
  // for the padded width and may be the same.
  const float* transformed(const Kernels& kernels, const float* values, float* out) const;
  // Takes a row that has been transformed. Threads may set different rows at once.
  void set_row(const Kernels& kernels, std::size_t row, const float* values) const;
  // Of one row, which another core has just written.
  void prefetch_row() const;

  // `product.weights` are the bytes of `weight` from its row `first` on.
  void multiply(const Kernels& kernels, const Tensor& weight, std::size_t first,
                const Product& product, const WorkerScratch& scratch) const;

 private:
  void multiply_decoded(const Kernels& kernels, const Tensor& weight, std::size_t first,
                        const Product& whole, const WorkerScratch& scratch) const;
  FloatRows float_rows() const { return {floats_.data, rows_, weight_->columns, floats_.stride}; }

  const Tensor* weight_ = nullptr;
  ActivationFormat format_ = ActivationFormat::kFloats;
  std::size_t rows_ = 0;
  // One of these, by the format.
  Activations integers_{};
  ScaledRows groups_{};
  Buffer floats_{};
};

struct Matmul {
  const Tensor& weight;
  const MatmulInput& input;
  std::size_t first;  // These two are outputs. The first is at the start of a tile.
  std::size_t end;
  // These three start at the first output, as in Product.
  Buffer out;
  const float* bias = nullptr;
  const float* addend = nullptr;
  Pager* pager = nullptr;  // Without one, the weight is read where it lies.
  // If this is set, what is read from the file goes to its place in a copy of the weight here.
  std::uint8_t* copy = nullptr;
};

void multiply(const Kernels& kernels, const Matmul& job, const WorkerScratch& scratch);

}  // namespace sedum
