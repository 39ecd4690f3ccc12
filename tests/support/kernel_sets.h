// Running a test on every kernel set, with inputs that make mistakes show.
#pragma once

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "kernels/table.h"
#include "platform/mapping.h"
#include "support/testing.h"

namespace sedum {

// The parameter is a set's name. A set that the host lacks is emulated, or else skipped.
class OnEverySet : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;
  const Kernels& kernels() const { return *kernels_; }

  // Normal values. With outliers, one in 50 is a thousand times larger.
  std::vector<float> random_floats(std::size_t size, bool outliers = false);

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)

 private:
  const Kernels* kernels_ = nullptr;
};

#ifdef __aarch64__
inline constexpr const char* kSetNames[] = {"scalar", "neon", "dotprod", "i8mm"};
#else
inline constexpr const char* kSetNames[] = {"scalar", "avx2", "avxvnni", "avx512"};
#endif

#define SEDUM_ON_EVERY_SET(Suite)                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kSetNames), \
                           [](const auto& each) { return each.param; })

// Bytes that end at a page which faults when touched.
class GuardedBytes {
 public:
  explicit GuardedBytes(std::size_t size);
  std::uint8_t* bytes() const { return data_; }

 private:
  Mapping mapping_;
  std::uint8_t* data_;
};

template <typename T>
class Guarded : GuardedBytes {
 public:
  explicit Guarded(std::size_t size) : GuardedBytes(size * sizeof(T)), size_(size) {}
  explicit Guarded(const std::vector<T>& values) : Guarded(values.size()) {
    std::ranges::copy(values, data());
  }

  T* data() const { return reinterpret_cast<T*>(bytes()); }
  std::vector<T> values() const { return {data(), data() + size_}; }

 private:
  std::size_t size_;
};

}  // namespace sedum
