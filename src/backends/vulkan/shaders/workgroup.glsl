// What a workgroup's threads do together. It goes through shared memory and not through subgroups,
// so that it is the same at any subgroup size. The shader defines kSharedQuads.

shared vec4 quads[kSharedQuads];
shared float partials[kThreads];

// Comparing bits keeps a NaN, which max() may drop, so that damaged weights are still noticed.
float greater_magnitude(float left, float right) {
  return uintBitsToFloat(max(floatBitsToUint(abs(left)), floatBitsToUint(abs(right))));
}

float peak_of(vec4 quad) {
  return greater_magnitude(greater_magnitude(quad.x, quad.y), greater_magnitude(quad.z, quad.w));
}

float joined(float left, float right, bool takes_peak) {
  return takes_peak ? greater_magnitude(left, right) : left + right;
}

float over_threads(float value, bool takes_peak) {
  const uint kGatherers = 8;
  barrier();
  partials[thread] = value;
  barrier();
  if (thread < kGatherers) {
    UNROLLED(pass, kThreads / kGatherers - 1) {
      value = joined(value, partials[thread + (pass + 1) * kGatherers], takes_peak);
    }
    partials[thread] = value;
  }
  barrier();
  value = 0;
  UNROLLED(gatherer, kGatherers) value = joined(value, partials[gatherer], takes_peak);
  return value;
}

float sum_over_threads(float value) { return over_threads(value, false); }
float peak_over_threads(float value) { return over_threads(value, true); }

// The orthonormal Walsh-Hadamard transform of each `block` floats in the first `count` quads. Each
// thread must itself have written every kThreads-th quad, from its own number on.
void rotate_quads(uint count, uint block) {
  const float scale = inversesqrt(float(block));
  for (uint index = thread; index < count; index += kThreads) {
    const vec4 quad = quads[index] * scale;
    const vec4 pairs = quad.xxzz + quad.yyww * vec4(1, -1, 1, -1);
    quads[index] = pairs.xyxy + pairs.zwzw * vec4(1, 1, -1, -1);
  }
  barrier();
  for (uint stride = 1; stride < block / 4; stride *= 2) {
    for (uint pair = thread; pair < count / 2; pair += kThreads) {
      const uint low = 2 * pair - (pair & (stride - 1));
      const vec4 first = quads[low];
      const vec4 second = quads[low + stride];
      quads[low] = first + second;
      quads[low + stride] = first - second;
    }
    barrier();
  }
}

// What brings values with this peak into -1..1.
float inverse_of(float peak) { return peak > 1e-30 ? 1 / peak : 0; }
