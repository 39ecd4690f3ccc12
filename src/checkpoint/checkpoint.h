// Weights as someone else stored them, under the names that Transformers gives a text model's.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "nn/model_spec.h"
#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

struct StoredTensor {
  // A vector has one row, and a convolution a row for each channel.
  Tensor tensor;
  // Where each row of a matrix, or each number of a vector, lies. Empty if they are in order.
  std::function<std::size_t(std::size_t)> place_of;
  bool changed = false;           // Its Origin's change of values has been made already.
  const Mapping* file = nullptr;  // That it lies in, if it is in one.
};

inline const Mapping* file_holding(std::span<const Mapping> files, const Tensor& tensor) {
  for (const Mapping& file : files) {
    if (tensor.data >= file.data() && tensor.data < file.data() + file.bytes().size()) return &file;
  }
  return nullptr;
}

class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  // `outputs` is how many rows, or numbers of a vector, the graph expects.
  virtual Result<StoredTensor> find(const std::string& name, std::size_t outputs) const = 0;
  // Refuses a tensor that has not been asked for, since the config must then be wrong.
  virtual Status check_all_used(const ModelSpec& model_spec) const = 0;
};

}  // namespace sedum
