// Reads weights that are rows of floats of 32 or 16 bits.
#include "product.glsl"

layout(constant_id = 0) const int kEncoding = kF32Weights;
layout(constant_id = 1) const bool kHasWholeQuads = true;  // Four divides the length of a row.

INPUT(0, vec4, 4, weight_floats)
INPUT(0, uvec2, 2, weight_halves)
INPUT(0, uint, 1, weight_word)
INPUT(1, vec4, 4, input_quad)

vec2 widened(uint pair) {
  if (kEncoding == kF16Weights) return unpackHalf2x16(pair);
  return uintBitsToFloat(uvec2(pair << 16, pair & 0xFFFF0000u));
}

vec4 weight_quad(uint column, uint quad) {
  const uint first = min(column, call.outputs - 1) * call.columns + 4 * quad;
  if (4 * quad >= call.columns) return vec4(0);
  if (kHasWholeQuads) {
    if (kEncoding == kF32Weights) return weight_floats(first / 4);
    const uvec2 pairs = weight_halves(first / 4);
    return vec4(widened(pairs.x), widened(pairs.y));
  }
  vec4 weights = vec4(0);
  UNROLLED(member, 4) {
    const uint index = first + member;
    if (4 * quad + member >= call.columns) continue;
    weights[member] = kEncoding == kF32Weights ? uintBitsToFloat(weight_word(index))
                                               : widened(weight_word(index / 2))[index % 2];
  }
  return weights;
}

vec4 input_at(uint row, uint quad) {
  return input_quad(min(row, call.rows - 1) * (call.width / 4) + quad);
}
