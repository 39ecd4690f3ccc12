#version 450
// A causal, depthwise convolution, with a thread for each row and column. A slot of the history has
// a sequence's last inputs, the oldest first.
#extension GL_GOOGLE_include_directive : require
#define Call ConvolveCall
#include "common.glsl"

layout(local_size_x = kColumnThreads) in;
#include "activation.glsl"

INPUT(0, Place, 8, places)
INPUT(1, float, 1, source)
INPUT(2, float, 1, gate_before)
INPUT(3, float, 1, gate_after)
INPUT(4, float, 1, taps)
INPUT(5, float, 1, bias)
OUTPUT(6, float, 1, history)
OUTPUT(7, float, 1, result)

#define column gl_GlobalInvocationID.x
#define row gl_WorkGroupID.y

uint in_history(uint slot, uint index) {
  return (slot * (call.taps - 1) + index) * call.columns + column;
}

float input_at(Place place, uint tap) {
  const uint index = row - place.first_row + tap;
  if (index < call.taps - 1) {
    return place.before == kAbsent ? 0 : history(in_history(place.before, index));
  }
  const uint at = (row + tap - (call.taps - 1)) * call.stride + column;
  precise const float gated = has_gate_before() ? source(at) * gate_before(at) : source(at);
  return gated;
}

void main() {
  if (column >= call.columns) return;
  const Place place = places(row);
  float sum = has_bias() ? bias(column) : 0;
  for (uint tap = 0; tap < call.taps; ++tap) {
    const float value = input_at(place, tap);
    sum += value * taps(tap * call.columns + column);
    if (tap > 0 && row + 1 == place.end_row) set_history(in_history(place.after, tap - 1), value);
  }
  const uint at = row * call.stride + column;
  set_result(at, activated(call.activation, sum) * (has_gate_after() ? gate_after(at) : 1));
}
