// Every shader starts with this, after defining Call as its own struct in calls.h.
#extension GL_EXT_control_flow_attributes : require

#define Count uint
#include "calls.h"

// A range is bound from an aligned offset, so its own start is some words further on.
layout(push_constant) uniform Pushed {
  uint starts[kBindings];
  Call call;
};

// These define name(index), has_name() and set_name(index, value), for elements of so many words.
#define BOUND(access, slot, type, words, name)                                  \
  layout(binding = slot) access buffer name##_block { type name##_all[]; };     \
  type name(uint index) { return name##_all[starts[slot] / words + index]; }    \
  bool has_##name() { return starts[slot] != kAbsent; }
#define INPUT(slot, type, words, name) BOUND(readonly, slot, type, words, name)
#define OUTPUT(slot, type, words, name) \
  BOUND(, slot, type, words, name)      \
  void set_##name(uint index, type value) { name##_all[starts[slot] / words + index] = value; }

#define thread gl_LocalInvocationID.x
#define kThreads gl_WorkGroupSize.x
#define UNROLLED(index, count) [[unroll]] for (uint index = 0; index < (count); ++index)
