// The container of a GGUF file, or of the several that a model was split into: its metadata, and
// its tensors where they are mapped. Every count and offset is checked before it is used.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

// Checks the magic number, not the file's name.
bool is_gguf_file(const std::string& path);

// All the parts of `name-00002-of-00003.gguf`, in order. Any other path is its own only part.
std::vector<std::string> gguf_parts(const std::string& path);

class GgufFile {
 public:
  static Result<GgufFile> open(const std::string& path);
  // For judging a model of which only the start of each part has been downloaded. It gives nothing
  // if a header is not whole yet. Each tensor has its true shape and type, but only a first row,
  // which holds f32 ones.
  static Result<std::optional<GgufFile>> open_headers(const std::string& path);
  // The bytes must outlive this. Only the first part's metadata is kept.
  Status add_part(Bytes bytes, const std::string& path);

  const std::string& path() const { return path_; }
  // Flags inside arrays read as 0 and 1. The tokenizer's arrays, which take megabytes, are empty.
  const Json& metadata() const { return *metadata_; }
  // Parses the metadata again, this time with the tokenizer's arrays.
  Json whole_metadata() const;
  struct ArraySize {
    std::size_t items = 0;
    std::size_t text_bytes = 0;
  };
  const std::map<std::string, ArraySize>& tokenizer_arrays() const { return tokenizer_arrays_; }
  std::span<const Mapping> files() const { return files_; }
  const std::map<std::string, Tensor>& tensors() const { return tensors_; }

 private:
  Status add_parts(const std::string& path);

  std::vector<float> stand_in_row_;  // Empty unless only the headers are read.
  bool has_cut_header_ = false;
  std::string path_;
  std::vector<Mapping> files_;
  std::shared_ptr<const Json> metadata_;
  Bytes metadata_bytes_;
  std::uint64_t key_count_ = 0;
  std::map<std::string, ArraySize> tokenizer_arrays_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace sedum
