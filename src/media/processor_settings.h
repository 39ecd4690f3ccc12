// Reads an image processor's settings. It records the first error and goes on with the default, so
// that a family's reader holds no error handling. A null counts as an absent key.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "base/json.h"
#include "base/result.h"
#include "media/resize.h"
#include "nn/vision_config.h"

namespace sedum {

class ProcessorSettings {
 public:
  static constexpr std::size_t kLargestCount = 16'384;

  explicit ProcessorSettings(const Json& settings);

  // A key may name a member of a member, as "size.height" does.
  bool flag(std::string_view key, bool otherwise);
  double number(std::string_view key, double otherwise);
  // At least 1.
  std::size_t count(std::string_view key, std::size_t otherwise, std::size_t most = kLargestCount);
  std::array<double, 3> by_channel(std::string_view key, std::array<double, 3> otherwise);
  ResizeFilter filter(ResizeFilter otherwise);

  // Refuses a count that is not what the tower has.
  void expect(std::string_view key, std::size_t otherwise, std::size_t wanted);
  // Refuses a size for tiles that the tower does not take.
  void expect_tile(std::string_view key, ImageSize size, const VisionConfig& vision);
  // The message is the key and then `complaint`.
  void refuse(std::string_view key, std::string_view complaint);

  const Status& status() const { return status_; }

 private:
  const Json* find(std::string_view key);

  const Json& settings_;
  Status status_;
};

}  // namespace sedum
