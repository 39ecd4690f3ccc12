#version 450
// Many rows times float weights. Each thread keeps 8 rows of 4 outputs in registers.
#extension GL_GOOGLE_include_directive : require
#define Call ProductCall
#include "common.glsl"

layout(local_size_x = kPanelThreads) in;
#include "floats.glsl"

const uint kOwnRows = 8;
const uint kPanelQuads = 8;
const uint kPitch = kPanelQuads + 1;  // The spare one spreads rows over the banks.

shared vec4 panel_weights[kPanelOutputs * kPitch];
shared vec4 panel_inputs[kPanelInputRows * kPitch];

uint own_row(uint index) { return thread / 16 * kOwnRows + index; }
uint own_column(uint index) { return thread % 16 + 16 * index; }

void main() {
  const uint first_row = gl_WorkGroupID.x * kPanelInputRows;
  const uint first_column = gl_WorkGroupID.y * kPanelOutputs;
  vec4 totals[kOwnRows];
  UNROLLED(index, kOwnRows) totals[index] = vec4(0);

  for (uint first = 0; first < call.width / 4; first += kPanelQuads) {
    const uint own = thread % kPanelQuads;
    barrier();
    const uint stride = kThreads / kPanelQuads;
    for (uint index = thread / kPanelQuads; index < kPanelOutputs; index += stride) {
      panel_weights[index * kPitch + own] = weight_quad(first_column + index, first + own);
      if (index >= kPanelInputRows) continue;
      panel_inputs[index * kPitch + own] = input_at(first_row + index, first + own);
    }
    barrier();
    [[dont_unroll]] for (uint quad = 0; quad < kPanelQuads; ++quad) {
      mat4 weights;
      UNROLLED(index, 4) weights[index] = panel_weights[own_column(index) * kPitch + quad];
      UNROLLED(index, kOwnRows) {
        totals[index] += panel_inputs[own_row(index) * kPitch + quad] * weights;
      }
    }
  }

  UNROLLED(index, kOwnRows) {
    const uint row = first_row + own_row(index);
    UNROLLED(own, 4) {
      const uint column = first_column + own_column(own);
      if (row < call.rows && column < call.outputs) finish(row, column, totals[index][own]);
    }
  }
}
