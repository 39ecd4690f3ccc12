// The converter's view of a model's original weights, whether in safetensors or in GGUF.
//
// A family asks for each tensor by its name in Transformers, and the Checkpoint undoes whatever its
// format has renamed, fused or permuted. So each family is written once, not once for each format.
// Tensors stay in the mapped source file, so a model larger than memory can be converted.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "nn/model_spec.h"
#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

struct StoredTensor {
  // A vector has one row, and a convolution a row for each channel.
  Tensor tensor;
  // Maps a row of a matrix, or an element of a vector, from Transformers' order to the stored
  // order. Empty if the two are the same.
  std::function<std::size_t(std::size_t)> stored_index;
  bool changed = false;           // The file has Origin::change applied, as GGUF does.
  const Mapping* file = nullptr;  // The mapped file that holds it, if any.
};

inline const Mapping* file_holding(std::span<const Mapping> files, const Tensor& tensor) {
  for (const Mapping& file : files) {
    if (tensor.data >= file.data() && tensor.data < file.data() + file.bytes().size()) return &file;
  }
  return nullptr;
}

// Whether these are the bytes that Git leaves in place of a large file. `file` holds them, if any
// does.
inline bool is_lfs_pointer(Bytes bytes, const Mapping* file) {
  constexpr std::string_view kStart = "version https://git-lfs";
  return file == nullptr ? text_of(bytes).starts_with(kStart) : file->starts_with(kStart);
}

// The matrices that are stacked in a tensor, or the `part`th of each if it has several `parts`.
// Rows that are left over go to the last, so that its shape is refused.
inline std::vector<StoredTensor> unstack(const StoredTensor& stack, std::size_t count,
                                         std::size_t parts = 1, std::size_t part = 0) {
  std::vector<StoredTensor> matrices(count, stack);
  for (std::size_t index = 0; index < count; ++index)
    matrices[index].tensor = stack.tensor.of_stack(index * parts + part, count * parts);
  matrices.back().tensor.rows += stack.tensor.rows % (count * parts);
  return matrices;
}

class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  // `outputs` is the expected rows, or a vector's length. It locates a fused tensor's part.
  virtual Result<StoredTensor> find(const std::string& name, std::size_t outputs) const = 0;
  // One layer of each expert. Its name has no expert's number, as in `experts.up_proj.weight`.
  virtual Result<std::vector<StoredTensor>> find_experts(const std::string& name,
                                                         std::size_t count) const = 0;
  // Refuses a tensor that has not been asked for, since the config must then be wrong.
  virtual Status check_all_used(const ModelSpec& model_spec) const = 0;
};

}  // namespace sedum
