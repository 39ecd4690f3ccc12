// A LoRA adapter, as PEFT saves it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/safetensors.h"
#include "foreign/text.h"

namespace sedum {

// LoRA adds scale x up x down to a weight. PEFT calls `down` lora_A, and `up` lora_B.
struct LoraUpdate {
  StoredTensor down;  // rank x columns
  StoredTensor up;    // rows x rank
  float scale;
};

class Adapter {
 public:
  static Result<Adapter> open(const std::string& folder);

  // A tensor that was trained whole, and takes the place of the checkpoint's.
  Result<std::optional<StoredTensor>> replacement(const std::string& name) const;
  Result<std::optional<LoraUpdate>> update(const std::string& name, const Tensor& weight) const;
  // What merging holds in memory throughout: each update's `down`, as floats.
  std::size_t held_bytes() const { return tensors_.count_values(".lora_A.weight") * sizeof(float); }
  // Fails if any of the adapter's tensors went unused, since the model would then be wrong.
  enum class Use { kMerged, kAtRunTime };
  Status check_all_used(const ModelSpec& model_spec, Use use) const;

 private:
  explicit Adapter(const std::string& folder) : folder_(folder), tensors_(folder) {}

  std::string folder_;
  Safetensors tensors_;
  float alpha_ = 0;
  std::vector<std::pair<Regex, float>> alphas_;  // For the layers that they match.
  bool rank_stabilised_ = false;
};

}  // namespace sedum
