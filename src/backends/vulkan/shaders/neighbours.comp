#version 450
// The encoders' operations that read other rows, with a thread for each number of the result.
#extension GL_GOOGLE_include_directive : require
#define Call NeighboursCall
#include "common.glsl"

layout(local_size_x = kColumnThreads) in;
layout(constant_id = 0) const int kOperation = kUnfolding;

INPUT(0, float, 1, source)
INPUT(1, float, 1, weight)
INPUT(2, float, 1, bias)
// Where each sequence's terms start, and where the last end. A term is a row and its weight.
INPUT(3, uint, 1, terms)
OUTPUT(4, float, 1, result)

#define column gl_GlobalInvocationID.x
#define row gl_WorkGroupID.y

// An index that has wrapped below zero is past the end too.
float source_at(uint down, uint along) {
  if (down >= call.source_rows || along >= call.source_columns) return 0;
  return source(down * call.source_stride + along);
}

float unfolded() {
  return source_at(row * call.step + column % call.group - call.group / 2, column / call.group);
}

float filtered() {
  float sum = has_bias() ? bias(column) : 0;
  for (uint tap = 0; tap < call.group; ++tap) {
    sum += weight(tap * call.columns + column) * source_at(row + tap - call.group / 2, column);
  }
  return sum;
}

// A depthwise 3 x 3 convolution with a stride of two. A source of one channel is read by all.
float halved() {
  const uint channel = column % call.group;
  float sum = bias(channel);
  UNROLLED(tap, 9) {
    const uint bin = column / call.group * 2 + tap % 3 - 1;
    sum += weight(tap * call.group + channel) *
           source_at(2 * row + tap / 3 - 1, bin * call.step + channel % call.step);
  }
  return sum;
}

float mixed() {
  const uint channel = column % call.group;
  const uint first = row * call.source_stride + column - channel;
  float sum = bias(channel);
  for (uint other = 0; other < call.group; ++other) {
    sum += source(first + other) * weight(other * call.group + channel);
  }
  return sum;
}

// As in backends/positions.h.
uint patch_in_square(uint member) {
  const uint side = call.group;
  const uint across = call.step / side;
  return (row / across * side + member / side) * call.step + row % across * side + member % side;
}

float averaged() {
  const uint count = call.group * call.group;
  float sum = 0;
  for (uint member = 0; member < count; ++member) sum += source_at(patch_in_square(member), column);
  return sum / float(count);
}

float pooled() {
  float kept = kOperation == kTakingMaximum ? source_at(terms(terms(row)), column) : 0;
  for (uint term = terms(row); term < terms(row + 1); term += 2) {
    const float value = source_at(terms(term), column);
    kept = kOperation == kTakingMaximum ? max(kept, value)
                                        : kept + uintBitsToFloat(terms(term + 1)) * value;
  }
  return kept;
}

float computed() {
  switch (kOperation) {
    case kUnfolding: return unfolded();
    case kFiltering: return filtered();
    case kHalving: return halved();
    case kMixing: return mixed();
    case kMergingPatches:
      return source_at(patch_in_square(column / call.source_columns), column % call.source_columns);
    case kAveragingPatches: return averaged();
  }
  return pooled();
}

void main() {
  if (column >= call.columns) return;
  const float value = computed();
  uint place = column;
  if (call.is_by_channel != 0) {
    place = column % call.group * (call.columns / call.group) + column / call.group;
  }
  set_result(row * call.result_stride + place, call.is_rectified != 0 ? max(value, 0) : value);
}
