#version 450
// Takes a bundle of queries that share a key head through the cache, a block at a time. To score a
// block, each thread takes a key. To mix its values, the threads form lanes of 16: a lane has some
// of the queries, and its threads share out the channels.
#extension GL_GOOGLE_include_directive : require
#define Call AttentionCall
#include "common.glsl"

layout(local_size_x = kBlockKeys) in;
#include "cache.glsl"
#include "softmax.glsl"
layout(constant_id = 2) const uint kOwnQueries = 1;
layout(constant_id = 3) const int kBias = kNoBias;

const uint kQueries = kQueryLanes * kOwnQueries;
const uint kLaneThreads = kBlockKeys / kQueryLanes;
const uint kOwnQuads = (kQuads + kLaneThreads - 1) / kLaneThreads;
const uint kPitch = kBlockKeys + 1;

INPUT(2, vec4, 4, queries)
INPUT(5, float, 1, bucket_biases)
INPUT(5, vec4, 4, distance_queries)
INPUT(6, vec4, 4, distance_keys)
OUTPUT(7, vec4, 4, partials)

#define CACHED(slot, name)                                                  \
  INPUT(slot, uint, 1, name##_word)                                         \
  INPUT(slot, uvec2, 2, name##_pair)                                        \
  INPUT(slot, vec4, 4, name##_floats)                                       \
  float name##_scale(uint at) { return uintBitsToFloat(name##_word(at)); }  \
  vec4 name##_quad(uint at) {                                               \
    if (kQuadWords == 1) return unpackSnorm4x8(name##_word(at));            \
    if (kQuadWords == 4) return name##_floats(at);                          \
    const uvec2 pair = name##_pair(at);                                     \
    return vec4(unpackSnorm2x16(pair.x), unpackSnorm2x16(pair.y));          \
  }
CACHED(3, key)
CACHED(4, value)

shared vec4 bundle[kQueries * kQuads];
shared uvec2 ranges[kQueries];
shared float scores[kQueries * kPitch];  // And then their weights.
shared float peaks[kQueries * kLaneThreads];

#define key_head (gl_WorkGroupID.y % call.cache.heads)
#define split gl_WorkGroupID.z
#define member (thread % kLaneThreads)

uint own_query(uint own) { return thread / kLaneThreads * kOwnQueries + own; }
uint own_quad(uint own) { return min(member + own * kLaneThreads, kQuads - 1); }

// A bundle that is not full repeats its last query.
uint number_of(uint query) {
  const uint run = gl_WorkGroupID.y / call.cache.heads;
  return run * call.run_queries + min(gl_WorkGroupID.x * kQueries + query, call.run_queries - 1);
}

uint row_of(uint query) { return number_of(query) / call.cache.sharing; }

uint head_of(uint query) {
  return key_head * call.cache.sharing + number_of(query) % call.cache.sharing;
}

uint row_head_of(uint query) {
  return row_of(query) * call.cache.heads * call.cache.sharing + head_of(query);
}

uvec2 keys_seen_by(uint query) {
  const Place place = places(row_of(query));
  const uint window = call.cache.window;
  switch (int(call.cache.mask)) {
    case kMaskEncoder: return uvec2(0, place.encoder_rows);
    case kMaskSequence: return uvec2(place.first_row, place.end_row);
    case kMaskCausalSequence: return place.first_row + uvec2(0, place.position + 1);
  }
  return uvec2(window == 0 ? 0 : max(place.position + 1, window) - window, place.visible_end);
}

// As in backends/positions.h.
uint distance_bucket(uint query, uint key) {
  const uint distance = max(query, key) - min(query, key);
  const uint kWideStarts[] = {12, 16, 23, 32, 46, 64, 91};
  uint bucket = min(distance, 8);
  UNROLLED(index, kWideStarts.length()) bucket += uint(distance >= kWideStarts[index]);
  return key > query ? bucket + 16 : bucket;
}

float bias_of(uint query, uint key) {
  const Place place = places(row_of(query));
  if (kBias == kBucketBias) {
    const uint bucket = distance_bucket(place.position, key - place.first_row);
    return bucket_biases(bucket * call.cache.heads + head_of(query));
  }
  const uint distance = place.end_row - 1 - place.position + key;
  const uint start = head_of(query) * kQuads;
  float sum = 0;
  for (uint quad = start; quad < start + kQuads; ++quad) {
    sum += dot(distance_queries(row_of(query) * call.stride / 4 + quad),
               distance_keys(distance * call.stride / 4 + quad));
  }
  return sum * call.scale;
}

// Keys that no query sees may never have been written, so they are not read.
void score(uint start, uint key, bool is_written) {
  precise float sums[kQueries];
  UNROLLED(query, kQueries) sums[query] = 0;
  float scale = 0;
  if (is_written) {
    scale = key_scale(start + thread) * call.scale;
    [[dont_unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
      const vec4 channels = key_quad(key_quad_at(start, thread, quad));
      UNROLLED(query, kQueries) {
        const vec4 asked = bundle[query * kQuads + quad];
        UNROLLED(index, 4) sums[query] = fma(asked[index], channels[index], sums[query]);
      }
    }
  }
  UNROLLED(query, kQueries) {
    const bool is_seen = key >= ranges[query].x && key < ranges[query].y;
    scores[query * kPitch + thread] = is_seen ? sums[query] * scale : kMasked;
  }
  for (uint query = 0; kBias != kNoBias && query < kQueries; ++query) {
    const uint at = query * kPitch + thread;
    if (scores[at] != kMasked) scores[at] += bias_of(query, key);
  }
}

// Turns the scores into weights, and gives the peak of each of this lane's queries.
void weigh(out float own_peaks[kOwnQueries]) {
  UNROLLED(own, kOwnQueries) {
    const uint first = own_query(own) * kPitch + member;
    float peak = kMasked;
    UNROLLED(pass, kQueryLanes) peak = max(peak, scores[first + pass * kLaneThreads]);
    peaks[own_query(own) * kLaneThreads + member] = peak;
  }
  barrier();
  UNROLLED(own, kOwnQueries) {
    float peak = kMasked;
    for (uint other = 0; other < kLaneThreads; ++other) {
      peak = max(peak, peaks[own_query(own) * kLaneThreads + other]);
    }
    own_peaks[own] = peak;
    UNROLLED(pass, kQueryLanes) {
      const uint at = own_query(own) * kPitch + member + pass * kLaneThreads;
      scores[at] = scores[at] == kMasked ? 0 : weight_of(scores[at], peak);
    }
  }
}

vec2 tallies[kOwnQueries];
vec4 mixed[kOwnQueries * kOwnQuads];

void mix_values(uint start, uvec2 written, float own_peaks[kOwnQueries]) {
  precise float totals[kOwnQueries];
  precise vec4 sums[kOwnQueries * kOwnQuads];
  UNROLLED(own, kOwnQueries) totals[own] = 0;
  UNROLLED(index, kOwnQueries * kOwnQuads) sums[index] = vec4(0);
  for (uint key = written.x; key < written.y; ++key) {
    const float scale = value_scale(start + key);
    vec4 channels[kOwnQuads];
    UNROLLED(quad, kOwnQuads) {
      channels[quad] = value_quad(value_quad_at(start, key, own_quad(quad)));
    }
    UNROLLED(own, kOwnQueries) {
      const float weight = scores[own_query(own) * kPitch + key];
      totals[own] += weight;
      UNROLLED(quad, kOwnQuads) {
        const uint index = own * kOwnQuads + quad;
        sums[index] = fma(vec4(weight * scale), channels[quad], sums[index]);
      }
    }
  }
  UNROLLED(own, kOwnQueries) {
    const vec2 factors = merge_tallies(tallies[own], vec2(own_peaks[own], totals[own]));
    UNROLLED(quad, kOwnQuads) {
      const uint index = own * kOwnQuads + quad;
      mixed[index] = merged(mixed[index], sums[index], factors);
    }
  }
}

void main() {
  for (uint index = thread; index < kQueries * kQuads; index += kThreads) {
    bundle[index] = queries(row_head_of(index / kQuads) * kQuads + index % kQuads);
  }
  if (thread < kQueries) ranges[thread] = keys_seen_by(thread);
  UNROLLED(own, kOwnQueries) tallies[own] = kEmptyTally;
  UNROLLED(index, kOwnQueries * kOwnQuads) mixed[index] = vec4(0);

  const Place place = places(row_of(0));
  const uvec2 seen = uvec2(keys_seen_by(0).x, keys_seen_by(kQueries - 1).y);
  const uint first_block = seen.x / kBlockKeys + split;
  uint end_block = (seen.y + kBlockKeys - 1) / kBlockKeys;
  if (call.splits > 1) end_block = min(end_block, first_block + 1);
  for (uint block = first_block; block < end_block; ++block) {
    const uint start = head_start(place, block, key_head);
    const uint first_key = block * kBlockKeys;
    const uvec2 written = clamp(seen, first_key, first_key + kBlockKeys) - first_key;
    float own_peaks[kOwnQueries];
    barrier();
    score(start, first_key + thread, thread >= written.x && thread < written.y);
    barrier();
    weigh(own_peaks);
    barrier();
    mix_values(start, written, own_peaks);
  }

  UNROLLED(own, kOwnQueries) {
    if (gl_WorkGroupID.x * kQueries + own_query(own) >= call.run_queries) continue;
    const uint start = (row_head_of(own_query(own)) * call.splits + split) * (kQuads + 1);
    if (member == 0) set_partials(start + kQuads, vec4(tallies[own], 0, 0));
    UNROLLED(quad, kOwnQuads) {
      if (member + quad * kLaneThreads >= kQuads) continue;
      set_partials(start + own_quad(quad), mixed[own * kOwnQuads + quad]);
    }
  }
}
