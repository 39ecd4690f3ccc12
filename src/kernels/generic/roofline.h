// Two loops that measure the machine's roofline. One only multiplies bytes, which bounds prefill,
// and one only reads memory, which bounds decoding.
#pragma once

#include "kernels/generic/vectors.h"

namespace sedum {

template <typename Isa>
struct RooflineKernels {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  // A set whose fastest multiply-add of bytes is not group_dot supplies it as peak_dot.
  static constexpr bool kHasPeakDot = requires { Isa::kPeakMacs; };

  static std::uint64_t spin_multipliers(std::size_t rounds) {
    // Enough independent accumulators to hide the latency of the instruction.
    constexpr std::size_t kAccumulators = V::kLanes == 4 ? 24 : 12;
    Ints sums[kAccumulators] = {};
    Ints left = V::splat_int(0x01020304);
    const Ints right = V::splat_int(0x04030201);
    for (std::size_t round = 0; round < rounds; ++round) {
      SEDUM_UNROLL
      for (Ints& sum : sums) {
        V::keep_in_register(left);
        if constexpr (kHasPeakDot) {
          sum = V::peak_dot(sum, left, right);
        } else {
          sum = V::group_dot(sum, left, right);
        }
        V::keep_in_register(sum);
      }
    }
    if constexpr (kHasPeakDot) return rounds * kAccumulators * V::kPeakMacs;
    return rounds * kAccumulators * V::kBytes;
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
    return V::reduce_sum(sums);
  }
};

}  // namespace sedum
