// Makes a LoRA adapter ready to be applied while its base model runs.
//
// Merging would need a copy of every weight that it touches, for each adapter. So each layer takes
// a detour through the adapter's two thin matrices instead. Decoding is bound by the bytes that it
// reads, so beside a quantised base those are rounded to 8 bits.
#pragma once

#include "checkpoint/adapter.h"
#include "convert/quantiser.h"
#include "graph/weights.h"
#include "platform/mapping.h"

namespace sedum {

struct EncodedAdapter {
  Mapping memory;  // Of its tensors and its scratch. It counts against the ceiling.
  AdapterWeights weights;
  std::uint64_t identity = 0;  // A checksum of all that it changes in a model.
};

// For steps of up to `rows`. It refuses an adapter with any part that it could not apply.
Result<EncodedAdapter> encode_adapter(const Adapter& adapter, const ModelSpec& spec,
                                      const Weights& base, std::size_t rows,
                                      const Quantiser& quantiser);

}  // namespace sedum
