// What is kept on disk about accelerators: measurements, and compiled graphs. Any of it can be
// deleted at any time.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/result.h"

namespace sedum {

struct Measurement {
  double seconds;
  std::string device;
};
using Measurements = std::map<std::string, Measurement, std::less<>>;  // By back end.

class AcceleratorCache {
 public:
  // Compiled graphs can be larger than their models, so only so many models keep theirs.
  static constexpr std::size_t kCompiledModels = 8;

  // Nothing is kept if the folder is empty. Measurements count only under the
  // `conditions` that they were taken in.
  AcceleratorCache(std::string folder, std::uint64_t model, std::string conditions);

  // None, if they are absent or unreadable.
  Measurements measurements() const;
  Status store(const Measurements& measurements) const;

  // Makes the model's folder for compiled graphs. Empty if it cannot.
  std::string compiled_folder() const;

 private:
  std::string measurements_path() const;

  std::string folder_;
  std::string model_;
  std::string conditions_;
};

}  // namespace sedum
