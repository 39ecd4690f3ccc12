// The whole table, from one instruction set's struct and the panel of weights that suits it.
#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/block_product.h"
#include "kernels/generic/float_product.h"
#include "kernels/generic/integer_product.h"
#include "kernels/generic/limits.h"
#include "kernels/generic/recurrent.h"
#include "kernels/generic/rounding.h"
#include "kernels/generic/rows.h"

namespace sedum {

template <typename Isa, template <typename> typename Panel>
consteval Kernels make_table(const char* name) {
  using Rows = RowKernels<Isa>;
  using Integers = IntegerProduct<Isa, Panel<Isa>>;
  return {
      .name = name,
      .sum_squares = Rows::sum_squares,
      .scale = Rows::scale,
      .sum = Rows::sum,
      .affine = Rows::affine,
      .filter = Rows::filter,
      .add = Rows::add,
      .activate = Rows::activate,
      .rope = Rows::rope,
      .hadamard = Rows::rotate,
      .exponentials = Rows::exponentials,
      .find_above = Rows::find_above,
      .quantize = Integers::quantize,
      .multiply_integers = {Integers::template multiply<false>, Integers::template multiply<true>},
      .multiply_f32 = FloatProduct<Isa, FloatKind::kF32>::multiply,
      .multiply_f16 = FloatProduct<Isa, FloatKind::kF16>::multiply,
      .multiply_bf16 = FloatProduct<Isa, FloatKind::kBf16>::multiply,
      .multiply_columns = multiply_columns<Isa>,
      .quantize_groups = BlockProduct<Isa>::quantize,
      .multiply_blocks = BlockProduct<Isa>::multiply,
      .convolve = RecurrentKernels<Isa>::convolve,
      .delta_rule = RecurrentKernels<Isa>::delta_rule,
      .attention = {Attention<Isa, WideCodec<Isa, float>>::kKernels,
                    Attention<Isa, WideCodec<Isa, std::int16_t>>::kKernels,
                    Attention<Isa, Int8Codec<Isa>>::kKernels},
      .merge_partials = merge_partials<Isa>,
      .round_tile = RoundingKernel<Isa>::round_tile,
      .spin_multipliers = LimitKernels<Isa>::spin_multipliers,
      .read_bytes = LimitKernels<Isa>::read_bytes,
  };
}

}  // namespace sedum
