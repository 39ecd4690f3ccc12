// Weights in one safetensors file or several, used where they are mapped. An embedding model's
// dense layers are named dense.FOLDER.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "platform/mapping.h"

namespace sedum {

class Safetensors : public Checkpoint {
 public:
  // `label` is what error messages call it.
  explicit Safetensors(std::string label) : label_(std::move(label)) {}
  static Result<Safetensors> open(const std::string& folder);

  // `prefix` is taken off the names that have it.
  Status add_file(const std::string& path, std::string_view prefix = {});
  // The bytes must outlive this.
  Status add_bytes(Bytes bytes, const std::string& path, std::string_view prefix = {});

  bool contains(const std::string& name) const { return entries_.contains(name); }
  bool has_any_under(const std::string& prefix) const {
    const auto first = entries_.lower_bound(prefix);
    return first != entries_.end() && first->first.starts_with(prefix);
  }
  void forget_all_under(const std::string& prefix) {
    std::erase_if(entries_, [&](const auto& entry) { return entry.first.starts_with(prefix); });
  }
  Result<StoredTensor> stored(const std::string& name) const;
  // The number of elements in all tensors whose names end with `suffix`.
  std::size_t count_values(std::string_view suffix) const;
  std::vector<std::string> unused() const;

  Result<StoredTensor> find(const std::string& name, std::size_t outputs) const override;
  Result<std::vector<StoredTensor>> find_experts(const std::string& name,
                                                 std::size_t count) const override;
  Status check_all_used(const ModelSpec& model_spec) const override;

 private:
  struct Entry {
    std::string type;
    std::vector<std::uint64_t> shape;
    Bytes data;
    mutable bool used = false;
  };

  // `row_axes` of its axes become rows, and the rest columns.
  Result<StoredTensor> flattened(const std::string& name, std::size_t row_axes) const;

  std::string label_;
  std::vector<Mapping> files_;
  std::map<std::string, Entry> entries_;
};

}  // namespace sedum
