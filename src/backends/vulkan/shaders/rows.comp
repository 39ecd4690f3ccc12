#version 450
// Any run of row-wise operations that comes in this order: a norm, a weight, a bias, a scale, an
// activation, and a sum or product with another value. For a linear layer's input, it goes on to
// rotate and quantise. A workgroup takes one row, or one group of a norm.
#extension GL_GOOGLE_include_directive : require
#define Call RowsCall
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const int kForm = kAsFloats;
const uint kSharedQuads = 512;
#include "activation.glsl"
#include "workgroup.glsl"

INPUT(0, float, 1, source)
INPUT(1, float, 1, other)
INPUT(2, float, 1, weight)
INPUT(3, float, 1, bias)
INPUT(4, vec4, 4, smoothing)
OUTPUT(5, float, 1, result)
OUTPUT(6, uint, 1, codes)
OUTPUT(7, float, 1, scales)

#define row gl_WorkGroupID.y
uint start_in(uint stride) { return row * stride + gl_WorkGroupID.x * call.group; }

float mean = 0;
float inverse_deviation = 1;

float centred(uint column) { return source(start_in(call.source_stride) + column) - mean; }

void measure() {
  if (call.norm == kLayerNorm) {
    float sum = 0;
    for (uint column = thread; column < call.group; column += kThreads) sum += centred(column);
    mean = sum_over_threads(sum) / float(call.group);
  }
  float squares = 0;
  for (uint column = thread; column < call.group; column += kThreads) {
    squares += centred(column) * centred(column);
  }
  inverse_deviation = inversesqrt(sum_over_threads(squares) / float(call.group) + call.epsilon);
}

float value_at(uint column) {
  if (column >= call.group) return 0;
  float value = centred(column) * inverse_deviation;
  if (has_weight()) value *= weight(column);
  if (has_bias()) value += bias(column);
  value = activated(call.activation, value * call.scale);
  if (call.combination == kAlone) return value;

  const uint start = start_in(call.other_stride);
  const float second = other(start + column);
  if (call.combination == kUnlessOther) return other(start + call.group) != 0 ? second : value;
  return call.combination == kPlusOther ? value + second : value * second;
}

// Brings `count` quads of the row into shared memory.
void share(uint first, uint count) {
  barrier();
  for (uint index = thread; index < count; index += kThreads) {
    vec4 quad;
    UNROLLED(member, 4) quad[member] = value_at(4 * (first + index) + member);
    quads[index] = kForm == kAsRotatedBytes ? quad * smoothing(first + index) : quad;
  }
}

// The scale depends on the whole row, so the rotated floats wait in `result`. Each thread reads
// back only what it wrote.
void rotate_and_quantise() {
  const uint all = call.width / 4;
  const uint start = row * call.result_stride;
  float peak = 0;
  for (uint first = 0; first < all; first += kSharedQuads) {
    const uint count = min(kSharedQuads, all - first);
    share(first, count);
    rotate_quads(count, call.hadamard_block);
    for (uint index = thread; index < count; index += kThreads) {
      const vec4 quad = quads[index];
      peak = greater_magnitude(peak, peak_of(quad));
      UNROLLED(member, 4) set_result(start + 4 * (first + index) + member, quad[member]);
    }
  }
  peak = peak_over_threads(peak);
  if (thread == 0) set_scales(row, peak / 127);
  for (uint index = thread; index < all; index += kThreads) {
    vec4 quad;
    UNROLLED(member, 4) quad[member] = result(start + 4 * index + member);
    set_codes(row * all + index, packSnorm4x8(quad * inverse_of(peak)));
  }
}

void quantise_groups() {
  const uint all = call.width / 4;
  for (uint first = 0; first < all; first += kSharedQuads) {
    const uint count = min(kSharedQuads, all - first);
    share(first, count);
    barrier();
    for (uint index = thread; index < count; index += kThreads) {
      float peak = 0;
      UNROLLED(member, 8) peak = greater_magnitude(peak, peak_of(quads[index / 8 * 8 + member]));
      const uint place = row * all + first + index;
      set_codes(place, packSnorm4x8(quads[index] * inverse_of(peak)));
      if (index % 8 == 0) set_scales(place / 8, peak / 127);
    }
  }
}

void main() {
  if (call.norm != kNoNorm) measure();
  if (kForm == kAsRotatedBytes) {
    rotate_and_quantise();
  } else if (kForm == kAsGroupedBytes) {
    quantise_groups();
  } else {
    for (uint column = thread; column < call.width; column += kThreads) {
      set_result(start_in(call.result_stride) + column, value_at(column));
    }
  }
}
