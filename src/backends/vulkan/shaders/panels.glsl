// For a product of many rows: brings a panel's weights and inputs into shared memory as bytes, a
// few runs at a time.
#include "tiles.glsl"

const uint kPitch = 4 * kPanelRuns + 4;  // In words. The spare ones spread rows over the banks.

shared uint panel_weights[kPanelOutputs * kPitch];
shared uint panel_inputs[kPanelInputRows * kPitch];
// Only where weights are not rotated: a step and a floor, and a scale and a sum.
shared vec2 weight_terms[kIsRotated ? 1 : kPanelRuns * kPanelOutputs];
shared vec2 input_terms[kIsRotated ? 1 : kPanelRuns * kPanelInputRows];

#define first_column (gl_WorkGroupID.y * kPanelOutputs)
// Workgroups that run together share their weights.
#define first_row (gl_WorkGroupID.x * kPanelInputRows)

// Each byte becomes sub_scale x (code - zero), two at a time and modulo 256.
uvec4 expanded(uvec4 codes, int sub_scale) {
  const uint kEven = 0x00FF00FF;
  const uint factor = uint(sub_scale) & 255;
  const uint offset = (uint(-sub_scale) * call.zero & 255) * 0x00010001;
  const uvec4 even = ((codes & kEven) * factor + offset) & kEven;
  const uvec4 odd = ((codes >> 8 & kEven) * factor + offset) & kEven;
  return even | odd << 8;
}

// Past an edge it repeats the last weights or row, but the inputs past the last are zeros.
void share_runs(uint first_run) {
  const uint runs = call.width / kRunInputs;
  const uint own_run = thread / 16;
  const uint tile = min(first_column / 16 + thread % 16 / 4, (call.outputs - 1) / 16);
  const Run weights = load_run(tile, thread % 4, min(first_run + own_run, runs - 1));
  barrier();
  UNROLLED(own, 4) {
    const uint column = thread % 16 * 4 + own;
    uvec4 bytes = weights.codes[own];
    if (kIsRotated && kHasSubScales) bytes = expanded(bytes, weights.sub_scales[own]);
    UNROLLED(quad, 4) panel_weights[column * kPitch + 4 * own_run + quad] = bytes[quad];
    if (kIsRotated) continue;
    weight_terms[own_run * kPanelOutputs + column] = vec2(weights.steps[own], weights.floors[own]);
  }
  UNROLLED(pass, kPanelInputRows * kPanelRuns / kThreads) {
    const uint index = (kThreads * pass + thread) / kPanelRuns;
    const uint row = min(first_row + index, call.rows - 1);
    const uint place = thread % kPanelRuns;
    const uint run = min(first_run + place, runs - 1);
    const uvec4 bytes = first_run + place < runs ? input_run(row * runs + run) : uvec4(0);
    UNROLLED(quad, 4) panel_inputs[index * kPitch + 4 * place + quad] = bytes[quad];
    if (!kIsRotated) {
      input_terms[place * kPanelInputRows + index] = vec2(group_scale(row, run), sum_of_run(bytes));
    }
  }
  barrier();
}
