// Choosing the codes of a tile of weights, a row in each lane. The converter spends its time here.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct RoundingKernel {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;

  // The nearest code in least..greatest, plus kRounder.
  static SEDUM_INLINE Floats shifted_code(Floats steps, float least, float greatest) {
    return V::min(V::max(steps, V::splat(least)), V::splat(greatest)) + V::kRounder;
  }

  // Tries every sub-scale, and returns the one of least squared error.
  static Floats best_sub_scales(const float* group, Floats scales) {
    Floats best = V::splat(1);
    Floats least_error = V::splat(__builtin_inff());
    for (int candidate = kLeastSubScale; candidate <= kGreatestSubScale; ++candidate) {
      if (candidate == 0) continue;
      const Floats sub_scales = V::splat(static_cast<float>(candidate));
      const Floats inverse = 1.0F / (scales * sub_scales);
      Floats errors[2] = {};  // In steps.
      _Pragma("GCC unroll 4") for (std::size_t index = 0; index < kGroupSize; ++index) {
        const Floats steps = V::load(group + index * kTileRows) * inverse;
        const Floats error = steps - (shifted_code(steps, -8, 7) - V::kRounder);
        errors[index % 2] = V::fma(error, error, errors[index % 2]);
      }
      const Floats error = (errors[0] + errors[1]) * (sub_scales * sub_scales);
      best = error < least_error ? sub_scales : best;
      least_error = V::min(error, least_error);
    }
    return best;
  }

  // Adds one column's error to the drift along each direction, and returns how far the next column
  // should lean against it.
  static SEDUM_INLINE Floats feed_back(const Rounding& job, std::size_t column, Floats error,
                                       Floats* drift) {
    const float* directions = job.directions + column * job.rank;
    const float* gains = job.gains + (column + 1) * job.rank;
    Floats leans[kRankUnit] = {};
    for (std::size_t start = 0; start < job.rank; start += kRankUnit) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < kRankUnit; ++chain) {
        const std::size_t index = start + chain;
        drift[index] = V::fma(error, V::splat(directions[index]), drift[index]);
        leans[chain] = V::fma(drift[index], V::splat(gains[index]), leans[chain]);
      }
    }
    return (leans[0] + leans[1]) + (leans[2] + leans[3]);
  }

  static void round_tile(const Rounding& job) {
    const float least = job.format.least_code;
    const float greatest = job.format.greatest_code;
    for (std::size_t lane = 0; lane < kTileRows; lane += V::kLanes) {
      const Floats scales = V::load(job.scales + lane);
      Floats drift[kMaxRank] = {};
      Floats lean{};
      for (std::size_t start = 0; start < job.width; start += kGroupSize) {
        const Floats sub_scales =
            job.format.has_sub_scales ? best_sub_scales(job.values + start * kTileRows + lane, scales)
                          : V::splat(1);
        V::store_low_bytes(job.sub_scales + start / kGroupSize * kTileRows + lane,
                           V::bits(sub_scales + V::kRounder));
        const Floats step = scales * sub_scales;
        const Floats inverse = 1.0F / step;
        for (std::size_t column = start; column < start + kGroupSize; ++column) {
          const std::size_t index = column * kTileRows + lane;
          const Floats value = V::load(job.values + index);
          const Floats code = shifted_code((value - lean) * inverse, least, greatest);
          const Floats error = (code - V::kRounder) * step - value;
          V::store_low_bytes(job.codes + index, V::bits(code));
          V::store(job.values + index, -error);
          if (column + 1 < job.width) lean = feed_back(job, column, error, drift);
        }
      }
    }
  }
};

}  // namespace sedum
