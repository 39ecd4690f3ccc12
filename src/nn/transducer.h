// What follows a transducer's encoder: a prediction network, which is an LSTM over the tokens so
// far, and a joint network, which gives logits for the sum of a prediction and an encoder's row.
//
// Neither graph keeps a state. The LSTM's memory goes in and comes out with each row, so a search
// can copy it freely, and can run several hypotheses in one pass over the weights.
#pragma once

#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

// The most rows of a step of either network.
inline constexpr std::size_t kMaxHypotheses = 8;

TransducerConfig read_transducer(const Config& config);
// Ends the encoder's graph, and adds the other two. The prediction network takes a token and the
// memory, which starts as zeros. It gives the new memory, and then the prediction.
void add_transducer(ModelBuilder& builder, const Config& config, Value encoded);

}  // namespace sedum
