// Reads every tiled encoding as it lies in the file. A line of a tile has four inputs of each of 16
// outputs, so one 16-byte load serves a quarter of those outputs.
#include "product.glsl"

layout(constant_id = 0) const uint kBits = 4;
layout(constant_id = 1) const uint kBlockGroups = 0;  // Zero for the rotated encodings.
layout(constant_id = 2) const bool kHasFloors = false;
layout(constant_id = 3) const bool kHasCodeTable = false;
layout(constant_id = 8) const bool kBlockHasSubScales = false;
const bool kIsRotated = kBlockGroups == 0;
const bool kHasSubScales = kIsRotated ? kBits < 8 : kBlockHasSubScales;
// int3, int5 and int6, whose sub-scales are nibbles and whose last quads lie in spare bits.
// With `&&` here, glslang writes invalid SPIR-V.
const bool kHasSpareBits = kIsRotated ? 8 % kBits != 0 : false;
const uint kLowBits = kBits == 8 ? 8 : kBits >= 4 ? 4 : 2;
const uint kGroupRuns = 2;
const uint kRunsPerSubScale = kBits == 2 || kBits == 3 || kBits == 6 ? 1 : kGroupRuns;
const uint kLineBytes = 64;
const int kSubScaleBias = 7;
const uint kOnes = 0x01010101;

INPUT(0, uvec4, 4, weight_quarter)
INPUT(0, uint, 1, weight_word)
INPUT(1, uvec4, 4, input_run)
INPUT(2, float, 1, input_scale)

ivec4 signed_bytes(uint word) { return ivec4(word << 24, word << 16, word << 8, word) >> 24; }

#ifdef DOTS
// OpSDot, of packed bytes. Older compilers have no name for it.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450)
int dot_bytes(uint left, uint right, spirv_literal int packing);

int dot_runs(uvec4 left, uvec4 right) {
  int sum = 0;
  UNROLLED(quad, 4) sum += dot_bytes(left[quad], right[quad], 0);
  return sum;
}
#else
// Floats hold these sums exactly, and many GPUs multiply them faster than integers.
int dot_runs(uvec4 left, uvec4 right) {
  float sum = 0;
  UNROLLED(quad, 4) sum += dot(vec4(signed_bytes(left[quad])), vec4(signed_bytes(right[quad])));
  return int(sum);
}
#endif

int sum_of_run(uvec4 bytes) { return dot_runs(bytes, uvec4(kOnes)); }

// Four outputs' weights for a run of inputs. A rotated one is sub-scale x (code - zero), in units
// of its output's scale, and any other is step x code - floor.
struct Run {
  uvec4 codes[4];  // For each output, as signed bytes.
  ivec4 sub_scales;
  vec4 steps;
  vec4 floors;
};

// A quad of each of four outputs, from the plane that starts at byte `plane`.
uvec4 field(uint plane, uint bits, uint run, uint quad) {
  const uint first_bit = run % kGroupRuns * 4 * bits;
  const uint line = first_bit / 8 + quad * bits / 8;
  const uvec4 words = weight_quarter((plane + line * kLineBytes) / 16);
  return words >> (first_bit % 8 + quad * bits % 8) & ((1u << bits) - 1) * kOnes;
}

// The same for a rotated encoding with spare bits, as code_field() in quant/layout.h has it.
uvec4 gathered_fields(uint lines, uint quad) {
  const uint kWhole = 8 / kBits;
  const uint kSpare = kHasSpareBits ? 8 % kBits : 1;
  if (quad < kWhole * kBits) {
    const uvec4 words = weight_quarter((lines + quad / kWhole * kLineBytes) / 16);
    return words >> quad % kWhole * kBits & ((1u << kBits) - 1) * kOnes;
  }
  uvec4 codes = uvec4(0);
  for (uint done = 0; done < kBits;) {
    const uint place = (quad - kWhole * kBits) * kBits + done;
    const uint left = kSpare - place % kSpare;
    const uint bits = min(left, kBits - done);
    const uvec4 words = weight_quarter((lines + place / kSpare * kLineBytes) / 16);
    codes |= (words >> 8 - left & ((1u << bits) - 1) * kOnes) << done;
    done += bits;
  }
  return codes;
}

uint looked_up(uint codes) {
  const uvec4 table =
      uvec4(call.code_table[0], call.code_table[1], call.code_table[2], call.code_table[3]);
  uint bytes = 0;
  UNROLLED(member, 4) {
    const uint code = codes >> 8 * member & 15;
    bytes |= (table[code / 4] >> code % 4 * 8 & 255) << 8 * member;
  }
  return bytes;
}

// Most of Q6_K's scales are subnormal, and unpackHalf2x16 is allowed to make those zero.
vec2 two_halves(uint word) {
  const uvec2 bits = uvec2(word, word >> 16);
  const vec2 signs = 1 - 2 * vec2(bits >> 15 & 1);
  const vec2 subnormal = signs * vec2(bits & 0x3FF) * exp2(-24.0);
  return mix(unpackHalf2x16(word), subnormal, equal(bits & 0x7C00, uvec2(0)));
}

vec4 halves_at(uint byte) {
  return vec4(two_halves(weight_word(byte / 4)), two_halves(weight_word(byte / 4 + 1)));
}

Run load_run(uint tile, uint quarter, uint run) {
  uint block = tile * call.tile_bytes;
  if (!kIsRotated) {
    const uint block_runs = max(kBlockGroups, 1) * kGroupRuns;
    block += run / block_runs * call.block_bytes;
    run %= block_runs;
  }
  const uint low = block + call.codes + run / kGroupRuns * kBits * kLineBytes + 16 * quarter;
  Run loaded;
  UNROLLED(quad, 4) {
    uvec4 codes = kHasSpareBits ? gathered_fields(low, run % kGroupRuns * 4 + quad)
                                : field(low, kLowBits, run, quad);
    if (!kHasSpareBits && kBits > kLowBits) {
      codes |= field(low + kLowBits * kLineBytes, kBits - kLowBits, run, quad) << kLowBits;
    }
    UNROLLED(own, 4) loaded.codes[own][quad] = kHasCodeTable ? looked_up(codes[own]) : codes[own];
  }

  if (kHasSpareBits) {
    const uint group = run / kGroupRuns;
    const uint pairs = weight_word((block + call.sub_scales + group / 2 * 16) / 4 + quarter);
    loaded.sub_scales = signed_bytes(pairs >> group % 2 * 4 & 15 * kOnes) - kSubScaleBias;
    return loaded;
  }
  const uint subs = block + run / kRunsPerSubScale * 16 + 4 * quarter;
  loaded.sub_scales = ivec4(1);
  if (kHasSubScales) loaded.sub_scales = signed_bytes(weight_word((subs + call.sub_scales) / 4));
  if (kIsRotated) return loaded;

  loaded.steps = halves_at(block + 8 * quarter) * vec4(loaded.sub_scales);
  loaded.floors = loaded.steps * float(call.zero);
  if (kHasFloors) {
    vec4 floors = halves_at(block + call.floors + 8 * quarter);
    if (kHasSubScales) floors *= vec4(signed_bytes(weight_word((subs + call.sub_floors) / 4)));
    loaded.floors += floors;
  }
  return loaded;
}

float group_scale(uint row, uint run) {
  return input_scale((row * (call.width / kRunInputs) + run) / kGroupRuns);
}

// The sum is exact, so every path gives the same bits.
void finish_rotated(uint row, uint column, int sum) {
  const uint scale = weight_word(column / 16 * call.tile_bytes / 4 + column % 16);
  precise const float product = float(sum) * uintBitsToFloat(scale) * input_scale(row);
  finish(row, column, product);
}
