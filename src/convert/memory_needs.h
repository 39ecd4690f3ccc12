// How much memory a conversion takes under a ceiling, told from the model's shape alone. So it can
// be refused before its weights are downloaded, with a least ceiling that serves all of its stages.
// No matrix is resident then: what counts is each stage's scratch, and what stages hand on.
#pragma once

#include <optional>

#include "checkpoint/description.h"
#include "convert/calibration.h"
#include "convert/quantiser.h"

namespace sedum {

struct ConversionStages {
  std::optional<Learning> calibration;
  bool chooses_int8_weights = false;
  std::size_t adapter_bytes = 0;
};

// The most that is held at once after the text side has been read, or that opening the result takes
// if that is more. It is an upper bound whether or not the text side has been read yet.
Result<std::size_t> conversion_bytes(const ModelMetadata& model, const ConversionStages& stages,
                                     const Quantiser& quantiser);

}  // namespace sedum
