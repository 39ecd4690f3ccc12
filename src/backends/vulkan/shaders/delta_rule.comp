#version 450
// The gated delta rule. A thread takes one value channel through all of a sequence's rows, with its
// memory of the key channels in registers. A slot of the state is [quad of key channels][channel].
#extension GL_GOOGLE_include_directive : require
#define Call DeltaCall
#include "common.glsl"

layout(local_size_x = kColumnThreads) in;
layout(constant_id = 0) const uint kQuads = 32;  // Of a key.
#include "activation.glsl"

INPUT(0, Place, 8, places)
INPUT(1, vec4, 4, packed_quad)
INPUT(1, float, 1, packed_value)
INPUT(2, float, 1, decays)
INPUT(3, float, 1, strengths)
INPUT(4, float, 1, decay_scale)
INPUT(5, float, 1, decay_bias)
OUTPUT(6, vec4, 4, state)
OUTPUT(7, float, 1, result)

#define channel gl_GlobalInvocationID.x

float softplus(float x) { return max(x, 0) + log(1 + exp(-abs(x))); }

void main() {
  const uint channels = call.value_heads * call.value_dim;
  const Place place = places(gl_WorkGroupID.y);
  if (channel >= channels || place.first_row != gl_WorkGroupID.y) return;
  const uint head = channel / call.value_dim;
  const uint key_head = call.is_interleaved != 0 ? head % call.key_heads
                                                 : head / (call.value_heads / call.key_heads);
  const uint all_key_quads = call.key_heads * kQuads;

  vec4 memory[kQuads];
  UNROLLED(quad, kQuads) {
    memory[quad] = vec4(0);
    if (place.before == kAbsent) continue;
    memory[quad] = state((place.before * kQuads + quad) * channels + channel);
  }
  for (uint row = place.first_row; row < place.end_row; ++row) {
    const uint query = row * call.packed_stride / 4 + key_head * kQuads;
    const uint key = query + all_key_quads;
    const uint gate = row * call.gate_stride + head;
    const float decay = exp(decay_scale(head) * softplus(decays(gate) + decay_bias(head)));

    float key_squares = call.epsilon;
    float recalled = 0;
    UNROLLED(quad, kQuads) {
      key_squares += dot(packed_quad(key + quad), packed_quad(key + quad));
      recalled += dot(memory[quad], packed_quad(key + quad));
    }
    const float to_unit = inversesqrt(key_squares);
    const float value = packed_value(row * call.packed_stride + 8 * all_key_quads + channel);
    const float update = sigmoid(strengths(gate)) * (value - decay * recalled * to_unit) * to_unit;

    float query_squares = call.epsilon;
    float answer = 0;
    UNROLLED(quad, kQuads) {
      memory[quad] = decay * memory[quad] + update * packed_quad(key + quad);
      query_squares += dot(packed_quad(query + quad), packed_quad(query + quad));
      answer += dot(memory[quad], packed_quad(query + quad));
    }
    set_result(row * channels + channel, answer * inversesqrt(query_squares * float(4 * kQuads)));
  }
  UNROLLED(quad, kQuads) {
    set_state((place.after * kQuads + quad) * channels + channel, memory[quad]);
  }
}
