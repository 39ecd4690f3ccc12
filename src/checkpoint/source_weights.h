// The weights that a graph names, made from a checkpoint's tensors and perhaps an adapter's. No
// matrix is held in memory: any that must be split, reordered or merged is computed a row at a
// time.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "checkpoint/adapter.h"
#include "checkpoint/checkpoint.h"

namespace sedum {

// How a checkpoint's rows are reached. Mapped pages stay resident, and releasing them as they are
// done with would not bound them, since one fault can map megabytes. So under a memory ceiling each
// row is read from the file when it is wanted, which is slower and gives the same values.
enum class SourceAccess { kMapped, kRead };

class SourceWeight : public RowSource {
 public:
  static Result<std::unique_ptr<SourceWeight>> make(const WeightSpec& spec,
                                                    const Checkpoint& checkpoint,
                                                    const Adapter* adapter, SourceAccess access);
  // Whether its values are computed once, and kept in memory as floats.
  static bool is_held(const WeightSpec& spec) {
    return spec.is_vector() || spec.origin.change == Origin::Change::kTransposed;
  }

  Tensor tensor() const;
  void write_row(std::size_t row, float* out) const override;

  // The encoding of stored_row(), or kComputed if no stored row is the weight's.
  Encoding stored_encoding() const;
  // The row is where it is mapped, or in `scratch`.
  const std::uint8_t* stored_row(std::size_t row, std::vector<std::uint8_t>& scratch) const;
  // Fails if a row could not be read. That row was given as zeros.
  Status status() const;

 private:
  SourceWeight(WeightSpec spec, StoredTensor stored, SourceAccess access)
      : spec_(std::move(spec)), stored_(std::move(stored)), access_(access) {}

  static Result<std::unique_ptr<SourceWeight>> stack_experts(const WeightSpec& spec,
                                                             const Checkpoint& checkpoint,
                                                             SourceAccess access);

  std::size_t stored_index(std::size_t output) const;
  // The tensor that holds one of its rows, and which row of that it is.
  std::pair<const StoredTensor&, std::size_t> place_of(std::size_t row) const;
  bool is_held() const { return is_held(spec_); }
  const std::uint8_t* fetch(const StoredTensor& from, std::size_t row,
                            std::vector<std::uint8_t>& scratch) const;
  void decode(const StoredTensor& from, std::size_t row, float* out) const;
  std::vector<float> decode_all(const StoredTensor& from) const;
  void apply_to_distances();
  void read_whole();

  WeightSpec spec_;
  StoredTensor stored_;  // Or the first of the experts.
  std::vector<StoredTensor> experts_;
  SourceAccess access_;
  mutable std::atomic<bool> has_failed_ = false;
  std::optional<LoraUpdate> update_;
  std::vector<float> floats_;  // Its values, or the update's `down`.
};

class SourceWeights : public TensorSource {
 public:
  // The checkpoint and the adapter, which is optional, must outlive these.
  static Result<SourceWeights> make(const ModelSpec& model_spec, const Checkpoint& checkpoint,
                                    const Adapter* adapter,
                                    SourceAccess access = SourceAccess::kMapped);

  Status status() const;
  const SourceWeight& at(std::string_view name) const { return *weights_.find(name)->second; }
  Result<Tensor> tensor(std::string_view name) const override { return at(name).tensor(); }

 private:
  std::map<std::string, std::unique_ptr<SourceWeight>, std::less<>> weights_;
};

}  // namespace sedum
