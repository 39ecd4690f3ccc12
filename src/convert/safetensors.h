// A checkpoint's weights, in one safetensors file or several, used where they are mapped.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

class Safetensors : public TensorSource {
 public:
  static Result<Safetensors> open(const std::string& folder);

  Result<Tensor> tensor(std::string_view name) const override;
  // Refuses a tensor that has not been asked for, since the config must then be wrong.
  Status check_all_used() const;

 private:
  struct Entry {
    std::string type;
    std::vector<std::uint64_t> shape;
    Bytes data;
    mutable bool used = false;
    mutable std::vector<float> widened;  // A vector's values, once it has been asked for.
  };

  Status add_file(const std::string& path);

  std::string folder_;
  std::vector<Mapping> files_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace sedum
