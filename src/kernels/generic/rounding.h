// Quantising one tile of weights, which is where the converter spends its time. Each lane is one
// row of the tile, so the rows are independent and the columns are taken in order.
//
// For each group, every sub-scale is tried and the one with the least squared error is kept. Each
// weight is then rounded as in GPTQ: it is first corrected so as to cancel the errors of the
// earlier columns. GPTQ updates all later columns through a full inverse Hessian. Here the Hessian
// has low rank (convert/feedback.h), so a row carries only its error's projection on `rank`
// directions.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct RoundingKernel {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;

  // The nearest code in least..greatest, plus kRoundingMagic, so that its low byte can be stored.
  static SEDUM_INLINE Floats round_to_code(Floats scaled, float least, float greatest) {
    return V::min(V::max(scaled, V::splat(least)), V::splat(greatest)) + V::kRoundingMagic;
  }

  // Tries every sub-scale, and returns the one of least squared error.
  static Floats best_sub_scales(const float* group, Floats scales, const IntegerFormat& format) {
    const float least = format.least_code;
    const float greatest = format.greatest_code;
    Floats best = V::splat(1);
    Floats least_error = V::splat(__builtin_inff());
    for (int candidate = 1 - format.greatest_sub_scale; candidate <= format.greatest_sub_scale;
         ++candidate) {
      if (candidate == 0) continue;
      const Floats sub_scales = V::splat(static_cast<float>(candidate));
      const Floats inverse = 1.0F / (scales * sub_scales);
      Floats errors[2] = {};  // In units of one code.
      _Pragma("GCC unroll 4") for (std::size_t index = 0; index < kGroupSize; ++index) {
        const Floats scaled = V::load(group + index * kTileRows) * inverse;
        const Floats error = scaled - (round_to_code(scaled, least, greatest) - V::kRoundingMagic);
        errors[index % 2] = V::fma(error, error, errors[index % 2]);
      }
      const Floats error = (errors[0] + errors[1]) * (sub_scales * sub_scales);
      best = error < least_error ? sub_scales : best;
      least_error = V::min(error, least_error);
    }
    return best;
  }

  // Adds one column's error to the row's projected error along each direction, and returns the
  // correction to subtract from the next column.
  static SEDUM_INLINE Floats propagate_error(const Rounding& job, std::size_t column, Floats error,
                                             Floats* projected_errors) {
    const float* directions = job.directions + column * job.rank;
    const float* gains = job.gains + (column + 1) * job.rank;
    Floats corrections[kRankUnit] = {};
    for (std::size_t start = 0; start < job.rank; start += kRankUnit) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < kRankUnit; ++chain) {
        const std::size_t index = start + chain;
        projected_errors[index] =
            V::fma(error, V::splat(directions[index]), projected_errors[index]);
        corrections[chain] =
            V::fma(projected_errors[index], V::splat(gains[index]), corrections[chain]);
      }
    }
    return (corrections[0] + corrections[1]) + (corrections[2] + corrections[3]);
  }

  static void round_tile(const Rounding& job) {
    const float least = job.format.least_code;
    const float greatest = job.format.greatest_code;
    for (std::size_t lane = 0; lane < kTileRows; lane += V::kLanes) {
      const Floats scales = V::load(job.scales + lane);
      Floats projected_errors[kMaxRank] = {};
      Floats correction{};
      for (std::size_t start = 0; start < job.width; start += kGroupSize) {
        const Floats sub_scales =
            job.format.sub_scale_bits > 0
                ? best_sub_scales(job.values + start * kTileRows + lane, scales, job.format)
                : V::splat(1);
        V::store_low_bytes(job.sub_scales + start / kGroupSize * kTileRows + lane,
                           V::bits(sub_scales + V::kRoundingMagic));
        const Floats step = scales * sub_scales;
        const Floats inverse = 1.0F / step;
        for (std::size_t column = start; column < start + kGroupSize; ++column) {
          const std::size_t index = column * kTileRows + lane;
          const Floats value = V::load(job.values + index);
          const Floats code = round_to_code((value - correction) * inverse, least, greatest);
          const Floats error = (code - V::kRoundingMagic) * step - value;
          V::store_low_bytes(job.codes + index, V::bits(code));
          V::store(job.values + index, -error);
          if (column + 1 < job.width) {
            correction = propagate_error(job, column, error, projected_errors);
          }
        }
      }
    }
  }
};

}  // namespace sedum
