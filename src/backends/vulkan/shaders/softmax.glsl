// A softmax is taken over each block of keys alone, and the blocks are merged in order. Doing that
// with the same roundings, whether or not they were split among workgroups, makes a row's result
// the same in a step of any size. A partial result is a head's quads, and then one with its tally.

const float kMasked = -1e30;

// The greatest score, and the sum of the weights that are measured from it.
const vec2 kEmptyTally = vec2(kMasked, 0);

float weight_of(float score, float peak) { return score == peak ? 1 : exp(score - peak); }

// Returns what each side's sums must be multiplied by.
vec2 merge_tallies(inout vec2 tally, vec2 part) {
  if (part.y == 0) return vec2(1, 0);
  const float peak = max(tally.x, part.x);
  const vec2 factors = vec2(weight_of(tally.x, peak), weight_of(part.x, peak));
  precise const float total = tally.y * factors.x + part.y * factors.y;
  tally = vec2(peak, total);
  return factors;
}

vec4 merged(vec4 sum, vec4 part, vec2 factors) {
  precise const vec4 both = sum * factors.x + part * factors.y;
  return both;
}
