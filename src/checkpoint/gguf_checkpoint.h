// A GGUF file's tensors under Transformers' names, and in its order.
#pragma once

#include <set>

#include "checkpoint/checkpoint.h"
#include "checkpoint/gguf_file.h"

namespace sedum {

class GgufCheckpoint : public Checkpoint {
 public:
  // The graph is the one that the file's own config gives. All must outlive this.
  GgufCheckpoint(const GgufFile& file, const ModelSpec& model_spec,
                 const GgufFile* towers = nullptr)
      : file_(file), towers_(towers), model_spec_(model_spec) {}

  Result<StoredTensor> find(const std::string& name, std::size_t outputs) const override;
  Result<std::vector<StoredTensor>> find_experts(const std::string& name,
                                                 std::size_t count) const override;
  Status check_all_used(const ModelSpec& model_spec) const override;

 private:
  std::string gguf_name(const std::string& name) const;
  Result<Tensor> plain_or_fused(const std::string& name, std::size_t outputs) const;
  Result<StoredTensor> find_in_towers(std::string name) const;

  const GgufFile& file_;
  const GgufFile* towers_;
  const ModelSpec& model_spec_;
  mutable std::set<std::string> used_;
};

}  // namespace sedum
