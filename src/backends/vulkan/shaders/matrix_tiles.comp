#version 450
// Many rows times rotated weights, in cooperative matrices of bytes. The sums stay in them over the
// whole input. Each subgroup takes every row of the panel, and a strip of its outputs.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define Call ProductCall
#include "common.glsl"

layout(local_size_x = kPanelThreads) in;
layout(constant_id = 4) const uint kHeight = 16;
layout(constant_id = 5) const uint kBreadth = 16;
layout(constant_id = 6) const uint kDepth = 16;
layout(constant_id = 7) const uint kSubgroups = 1;
#include "panels.glsl"

const uint kDown = kPanelInputRows / kHeight;
const uint kAcross = kPanelOutputs / kBreadth / kSubgroups;

#define Inputs coopmat<int8_t, gl_ScopeSubgroup, kHeight, kDepth, gl_MatrixUseA>
#define Weights coopmat<int8_t, gl_ScopeSubgroup, kDepth, kBreadth, gl_MatrixUseB>
#define Sums coopmat<int, gl_ScopeSubgroup, kHeight, kBreadth, gl_MatrixUseAccumulator>

shared int panel_sums[kPanelInputRows * kPanelOutputs];

uint own_column(uint across) { return (gl_SubgroupID * kAcross + across) * kBreadth; }

void main() {
  Sums sums[kDown * kAcross];
  UNROLLED(index, kDown * kAcross) sums[index] = Sums(0);

  for (uint first_run = 0; first_run < call.width / kRunInputs; first_run += kPanelRuns) {
    share_runs(first_run);
    for (uint word = 0; word < 4 * kPanelRuns; word += kDepth / 4) {
      Weights weights[kAcross];
      UNROLLED(across, kAcross) {
        coopMatLoad(weights[across], panel_weights, own_column(across) * kPitch + word, kPitch,
                    gl_CooperativeMatrixLayoutColumnMajor);
      }
      UNROLLED(down, kDown) {
        Inputs inputs;
        coopMatLoad(inputs, panel_inputs, down * kHeight * kPitch + word, kPitch,
                    gl_CooperativeMatrixLayoutRowMajor);
        UNROLLED(across, kAcross) {
          const uint index = down * kAcross + across;
          sums[index] = coopMatMulAdd(inputs, weights[across], sums[index]);
        }
      }
    }
  }

  // Which thread holds which sum is the driver's secret.
  UNROLLED(index, kDown * kAcross) {
    const uint corner = index / kAcross * kHeight * kPanelOutputs + own_column(index % kAcross);
    coopMatStore(sums[index], panel_sums, corner, kPanelOutputs,
                 gl_CooperativeMatrixLayoutRowMajor);
  }
  barrier();
  const uint column = first_column + thread;
  if (column >= call.outputs) return;
  for (uint index = 0; index < min(kPanelInputRows, call.rows - first_row); ++index) {
    finish_rotated(first_row + index, column, panel_sums[index * kPanelOutputs + thread]);
  }
}
