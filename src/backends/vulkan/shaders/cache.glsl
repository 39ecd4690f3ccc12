// Keys and values lie in buffers of their own. Each has a slot for each block of positions, and in
// it, for each head, a scale for each position and then the quads of channels. Keys are laid out as
// [quad][position] and values as [position][quad], so that neighbouring threads read neighbours.
layout(constant_id = 0) const uint kQuadWords = 4;  // Floats, or signed integers of 16 or 8 bits.
layout(constant_id = 1) const uint kQuads = 16;     // Of a head.

INPUT(0, Place, 8, places)
INPUT(1, uint, 1, tables)

bool is_in_scratch() { return call.cache.mask >= kMaskSequence; }

// In words.
uint head_start(Place place, uint block, uint head) {
  const uint slot =
      is_in_scratch() ? block : tables(tables(place.tables + call.cache.chain) + block);
  return (slot * call.cache.heads + head) * kBlockKeys * (1 + kQuads * kQuadWords);
}

// These two are in quads.
uint key_quad_at(uint start, uint index, uint quad) {
  return (start + kBlockKeys) / kQuadWords + quad * kBlockKeys + index;
}

uint value_quad_at(uint start, uint index, uint quad) {
  return (start + kBlockKeys) / kQuadWords + index * kQuads + quad;
}
