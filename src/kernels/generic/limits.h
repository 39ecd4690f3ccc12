// Loops that do nothing but multiply, or nothing but read: what the other kernels are held against.
#pragma once

#include "kernels/generic/vectors.h"

namespace sedum {

template <typename Isa>
struct LimitKernels {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  // Without one, narrow_dot is the set's quickest multiply-add of bytes.
  static constexpr bool kHasPeakDot = requires { Isa::kPeakMacs; };

  static std::uint64_t spin_multipliers(std::size_t rounds) {
    constexpr std::size_t kChains = V::kLanes == 4 ? 24 : 12;
    Ints sums[kChains] = {};
    Ints left = V::splat_int(0x01020304);
    const Ints right = V::splat_int(0x04030201);
    for (std::size_t round = 0; round < rounds; ++round) {
      SEDUM_UNROLL
      for (Ints& sum : sums) {
        V::pin(left);
        if constexpr (kHasPeakDot) {
          sum = V::peak_dot(sum, left, right);
        } else {
          sum = V::narrow_dot(sum, left, right);
        }
        V::pin(sum);
      }
    }
    if constexpr (kHasPeakDot) return rounds * kChains * V::kPeakMacs;
    return rounds * kChains * V::kBytes;
  }

  // Reads whole multiples of 256 bytes.
  static std::uint32_t read_bytes(const std::uint8_t* bytes, std::size_t size) {
    constexpr std::size_t kStride = 256;
    Ints sums{};
    for (std::size_t start = 0; start + kStride <= size; start += kStride) {
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kStride; offset += V::kBytes) {
        if (offset % 64 == 0) __builtin_prefetch(bytes + start + offset + kPrefetchDistance);
        sums ^= V::load_ints(bytes + start + offset);
      }
    }
    return V::sum_of(sums);
  }
};

}  // namespace sedum
