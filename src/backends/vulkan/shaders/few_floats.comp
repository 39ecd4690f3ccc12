#version 450
// A few rows times float weights. Neighbouring threads read along one output's weights.
#extension GL_GOOGLE_include_directive : require
#define Call ProductCall
#include "common.glsl"

const uint kLanes = 32;
layout(local_size_x = kLanes * kFewFloatOutputs) in;
layout(constant_id = 2) const uint kRows = 1;
#include "floats.glsl"

shared float partials[kRows * kThreads];

void main() {
  const uint column = gl_WorkGroupID.x * kFewFloatOutputs + thread / kLanes;
  const uint first_row = gl_WorkGroupID.y * kRows;
  const uint lane = thread % kLanes;

  float sums[kRows];
  UNROLLED(index, kRows) sums[index] = 0;
  for (uint quad = lane; quad < call.width / 4; quad += kLanes) {
    const vec4 weights = weight_quad(column, quad);
    UNROLLED(index, kRows) sums[index] += dot(weights, input_at(first_row + index, quad));
  }
  UNROLLED(index, kRows) partials[index * kThreads + thread] = sums[index];
  barrier();

  if (lane >= kRows || first_row + lane >= call.rows || column >= call.outputs) return;
  float total = 0;
  for (uint other = 0; other < kLanes; ++other) {
    total += partials[lane * kThreads + thread - lane + other];
  }
  finish(first_row + lane, column, total);
}
