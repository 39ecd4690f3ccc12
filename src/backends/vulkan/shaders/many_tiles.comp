#version 450
// Many rows times tiled weights. Each thread keeps 8 rows of 4 outputs in registers.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#define Call ProductCall
#include "common.glsl"

layout(local_size_x = kPanelThreads) in;
#include "panels.glsl"

const uint kOwnRows = 8;
const uint kOwnColumns = 4;

uint own_row(uint index) { return thread / 16 * kOwnRows + index; }
uint own_column(uint index) { return thread % 16 + 16 * index; }

void main() {
  ivec4 sums[kOwnRows];
  vec4 totals[kOwnRows];
  UNROLLED(index, kOwnRows) {
    sums[index] = ivec4(0);
    totals[index] = vec4(0);
  }
  for (uint first_run = 0; first_run < call.width / kRunInputs; first_run += kPanelRuns) {
    share_runs(first_run);
    [[dont_unroll]] for (uint run = 0; run < kPanelRuns; ++run) {
      uvec4 weights[kOwnColumns];
      vec4 steps;
      vec4 floors;
      UNROLLED(own, kOwnColumns) {
        const uint column = own_column(own);
        UNROLLED(quad, 4) weights[own][quad] = panel_weights[column * kPitch + 4 * run + quad];
        if (kIsRotated) continue;
        steps[own] = weight_terms[run * kPanelOutputs + column].x;
        floors[own] = weight_terms[run * kPanelOutputs + column].y;
      }
      UNROLLED(index, kOwnRows) {
        uvec4 inputs;
        UNROLLED(quad, 4) inputs[quad] = panel_inputs[own_row(index) * kPitch + 4 * run + quad];
        ivec4 dots;
        UNROLLED(own, kOwnColumns) dots[own] = dot_runs(weights[own], inputs);
        if (kIsRotated) {
          sums[index] += dots;
        } else {
          const vec2 terms = input_terms[run * kPanelInputRows + own_row(index)];
          totals[index] += terms.x * (steps * vec4(dots) - floors * terms.y);
        }
      }
    }
  }

  UNROLLED(index, kOwnRows) {
    const uint row = first_row + own_row(index);
    UNROLLED(own, kOwnColumns) {
      const uint column = first_column + own_column(own);
      if (row >= call.rows || column >= call.outputs) continue;
      if (kIsRotated) {
        finish_rotated(row, column, sums[index][own]);
      } else {
        finish(row, column, totals[index][own]);
      }
    }
  }
}
