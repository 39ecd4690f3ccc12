#version 450
// A few rows times tiled weights, which is bound by reading them. A workgroup takes one tile, and
// splits its inputs among the threads, so that together they read it straight through.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#define Call ProductCall
#include "common.glsl"

layout(local_size_x_id = 4) in;
layout(constant_id = 5) const uint kRows = 1;
#include "tiles.glsl"

// [row][slice][output], as integers if the weights are rotated, and else as floats.
shared uvec4 partials[kRows * kThreads];

void main() {
  const uint tile = gl_WorkGroupID.x;
  const uint first_row = gl_WorkGroupID.y * kRows;
  const uint runs = call.width / kRunInputs;
  const uint slices = kThreads / 4;

  ivec4 sums[kRows];
  vec4 totals[kRows];
  UNROLLED(index, kRows) {
    sums[index] = ivec4(0);
    totals[index] = vec4(0);
  }
  for (uint run = thread / 4; run < runs; run += slices) {
    const Run weights = load_run(tile, thread % 4, run);
    UNROLLED(index, kRows) {
      const uint row = min(first_row + index, call.rows - 1);
      const uvec4 inputs = input_run(row * runs + run);
      ivec4 dots;
      UNROLLED(own, 4) dots[own] = dot_runs(weights.codes[own], inputs);
      if (kIsRotated) {
        if (kHasSubScales) dots -= int(call.zero) * sum_of_run(inputs);
        sums[index] += weights.sub_scales * dots;
      } else {
        const vec4 floors = weights.floors * float(sum_of_run(inputs));
        totals[index] += group_scale(row, run) * (weights.steps * vec4(dots) - floors);
      }
    }
  }
  UNROLLED(index, kRows) {
    partials[index * kThreads + thread] =
        kIsRotated ? uvec4(sums[index]) : floatBitsToUint(totals[index]);
  }
  barrier();

  const uint index = thread / 16;
  const uint lane = thread % 16;
  const uint row = first_row + index;
  const uint column = 16 * tile + lane;
  if (index >= kRows || row >= call.rows || column >= call.outputs) return;
  int sum = 0;
  float total = 0;
  for (uint slice = 0; slice < slices; ++slice) {
    const uint partial = partials[index * kThreads + 4 * slice + lane / 4][lane % 4];
    sum += int(partial);
    total += uintBitsToFloat(partial);
  }
  if (kIsRotated) {
    finish_rotated(row, column, sum);
  } else {
    finish(row, column, total);
  }
}
