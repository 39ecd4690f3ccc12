// The container of a GGUF file, or of the several that a model was split into: its metadata, and
// its tensors where they are mapped. Every count and offset is checked before it is used.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

// By its content, whatever it is called.
bool is_gguf_file(const std::string& path);

// All the parts of `name-00002-of-00003.gguf`, in order. Any other path is its own only part.
std::vector<std::string> gguf_parts(const std::string& path);

class GgufFile {
 public:
  static Result<GgufFile> open(const std::string& path);
  // The bytes must outlive this. Only the first part's metadata is kept.
  Status add_part(Bytes bytes, const std::string& path);

  const std::string& path() const { return path_; }
  // Flags inside arrays read as 0 and 1.
  const Json& metadata() const { return *metadata_; }
  const std::map<std::string, Tensor>& tensors() const { return tensors_; }

 private:
  std::string path_;
  std::vector<Mapping> files_;
  std::shared_ptr<const Json> metadata_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace sedum
