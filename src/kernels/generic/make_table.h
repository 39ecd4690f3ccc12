// Builds a set's table at compile time, from its vector operations and its GEMM kernel. A new
// kernel is a member of Kernels in table.h, a template in this folder, and a line here; every set
// then has it.
#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/float_matmul.h"
#include "kernels/generic/gguf_matmul.h"
#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/recurrent.h"
#include "kernels/generic/roofline.h"
#include "kernels/generic/rounding.h"
#include "kernels/generic/rows.h"

namespace sedum {

template <typename Integers, std::size_t Index = 0>
consteval void add_integer_formats(Kernels& table) {
  if constexpr (Index < kIntegerFormatCount) {
    static_assert(kIntegerFormats[Index].index == Index);
    table.multiply_integers[Index] = Integers::template multiply<kIntegerFormats[Index]>;
    add_integer_formats<Integers, Index + 1>(table);
  }
}

// CacheEncoding holds a string, so it cannot be a template argument, and its index stands for it.
template <typename Isa, std::size_t Index = 0>
consteval void add_cache_encodings(Kernels& table) {
  if constexpr (Index < kCachePrecisionCount) {
    table.attention[Index] = Attention<Isa, static_cast<CachePrecision>(Index)>::kKernels;
    add_cache_encodings<Isa, Index + 1>(table);
  }
}

template <typename Isa, template <typename, typename> typename Gemm, typename Tile>
consteval Kernels make_table(const char* name) {
  using Rows = RowKernels<Isa>;
  using Integers = IntegerMatmul<Isa, Gemm<Isa, Tile>>;
  Kernels table{
      .name = name,
      .sum_squares = Rows::sum_squares,
      .scale = Rows::scale,
      .sum = Rows::sum,
      .affine = Rows::affine,
      .filter = Rows::filter,
      .add = Rows::add,
      .clamp = Rows::clamp,
      .activate = Rows::activate,
      .rope = Rows::rope,
      .hadamard = Rows::hadamard,
      .exponentials = Rows::exponentials,
      .find_above = Rows::find_above,
      .quantize = Integers::quantize,
      .multiply_integers = {},
      .multiply_f32 = FloatMatmul<Isa, FloatKind::kF32>::multiply,
      .multiply_f16 = FloatMatmul<Isa, FloatKind::kF16>::multiply,
      .multiply_bf16 = FloatMatmul<Isa, FloatKind::kBf16>::multiply,
      .multiply_columns = multiply_columns<Isa>,
      .quantize_groups = GgufMatmul<Isa>::quantize,
      .multiply_blocks = GgufMatmul<Isa>::multiply,
      .convolve = RecurrentKernels<Isa>::convolve,
      .delta_rule = RecurrentKernels<Isa>::delta_rule,
      .attention = {},
      .merge_partials = merge_partials<Isa>,
      .round_tile = RoundingKernel<Isa>::round_tile,
      .spin_multipliers = RooflineKernels<Isa>::spin_multipliers,
      .read_bytes = RooflineKernels<Isa>::read_bytes,
  };
  add_integer_formats<Integers>(table);
  add_cache_encodings<Isa>(table);
  return table;
}

}  // namespace sedum
