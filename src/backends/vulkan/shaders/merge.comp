#version 450
// Ends attention for one head of one row: merges its partial results, and undoes any rotation.
#extension GL_GOOGLE_include_directive : require
#define Call AttentionCall
#include "common.glsl"

layout(local_size_x = 32) in;
layout(constant_id = 0) const uint kSharedQuads = 16;  // Of a head.
#include "softmax.glsl"
#include "workgroup.glsl"

INPUT(0, vec4, 4, parts)
OUTPUT(1, float, 1, result)

#define head gl_WorkGroupID.x
#define row gl_WorkGroupID.y

void main() {
  const uint first = (row * gl_NumWorkGroups.x + head) * call.splits;
  for (uint quad = thread; quad < kSharedQuads; quad += kThreads) {
    vec2 tally = kEmptyTally;
    vec4 sum = vec4(0);
    for (uint split = 0; split < call.splits; ++split) {
      const uint start = (first + split) * (kSharedQuads + 1);
      const vec2 factors = merge_tallies(tally, parts(start + kSharedQuads).xy);
      sum = merged(sum, parts(start + quad), factors);
    }
    quads[quad] = sum / tally.y;
  }
  if (call.cache.hadamard_block != 0) rotate_quads(kSharedQuads, call.cache.hadamard_block);
  barrier();
  const uint start = row * call.stride + head * call.cache.head_dim;
  for (uint channel = thread; channel < call.cache.head_dim; channel += kThreads) {
    set_result(start + channel, quads[channel / 4][channel % 4]);
  }
}
