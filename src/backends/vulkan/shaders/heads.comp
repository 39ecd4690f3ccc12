#version 450
// Makes one head of one row ready for attention: its norm, RoPE, and for an 8-bit cache the factors
// and rotation that even it out. Keys and values then join the cache, and queries stay floats.
#extension GL_GOOGLE_include_directive : require
#define Call HeadsCall
#include "common.glsl"

layout(local_size_x = 32) in;
#include "cache.glsl"
layout(constant_id = 2) const bool kJoinsCache = false;
const uint kSharedQuads = kQuads;
#include "workgroup.glsl"

INPUT(2, float, 1, source)
INPUT(3, float, 1, weight)
INPUT(4, float, 1, angles)  // For each row, its pairs' cosines and then their sines.
INPUT(5, vec4, 4, factors)
OUTPUT(6, uint, 1, result)

#define head gl_WorkGroupID.x
#define row gl_WorkGroupID.y

float inverse_deviation = 1;

float given(uint channel) {
  return source(row * call.source_stride + head * call.cache.head_dim + channel);
}

float normed(uint channel) {
  return given(channel) * inverse_deviation * (has_weight() ? weight(channel) : 1);
}

float with_rope(uint channel) {
  if (channel >= call.cache.head_dim) return 0;
  if (channel >= 2 * call.pairs) return normed(channel);
  const bool is_first = channel < call.pairs;
  const uint pair = is_first ? channel : channel - call.pairs;
  const uint at = row * 2 * call.pairs + pair;
  const float partner = is_first ? -normed(pair + call.pairs) : normed(pair);
  return normed(channel) * angles(at) + partner * angles(at + call.pairs);
}

void join_cache() {
  float peak = 0;
  for (uint quad = thread; quad < kQuads; quad += kThreads) {
    peak = greater_magnitude(peak, peak_of(quads[quad]));
  }
  peak = kQuadWords == 4 ? 1 : peak_over_threads(peak);

  const Place place = places(row);
  const uint key = place.position + (is_in_scratch() ? place.first_row : 0);
  const uint start = head_start(place, key / kBlockKeys, head);
  const uint index = key % kBlockKeys;
  if (thread == 0) set_result(start + index, floatBitsToUint(peak));
  for (uint quad = thread; quad < kQuads; quad += kThreads) {
    const vec4 unit = quads[quad] * inverse_of(peak);
    uvec4 words = floatBitsToUint(quads[quad]);
    if (kQuadWords == 2) words.xy = uvec2(packSnorm2x16(unit.xy), packSnorm2x16(unit.zw));
    if (kQuadWords == 1) words.x = packSnorm4x8(unit);
    const uint at =
        call.are_keys != 0 ? key_quad_at(start, index, quad) : value_quad_at(start, index, quad);
    UNROLLED(word, kQuadWords) set_result(at * kQuadWords + word, words[word]);
  }
}

void main() {
  if (call.is_normed != 0) {
    float squares = 0;
    for (uint channel = thread; channel < call.cache.head_dim; channel += kThreads) {
      squares += given(channel) * given(channel);
    }
    squares = sum_over_threads(squares);
    inverse_deviation = inversesqrt(squares / float(call.cache.head_dim) + call.epsilon);
  }
  for (uint quad = thread; quad < kQuads; quad += kThreads) {
    vec4 values;
    UNROLLED(member, 4) values[member] = with_rope(4 * quad + member);
    if (has_factors()) values *= factors(head / call.cache.sharing * kQuads + quad);
    quads[quad] = values;
  }
  if (call.cache.hadamard_block != 0) rotate_quads(kQuads, call.cache.hadamard_block);

  if (kJoinsCache) {
    join_cache();
    return;
  }
  barrier();
  const uint start = row * call.result_stride + head * call.result_head_floats;
  for (uint channel = thread; channel < call.result_head_floats; channel += kThreads) {
    set_result(start + channel, floatBitsToUint(quads[channel / 4][channel % 4]));
  }
}
