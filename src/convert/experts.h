// Calibrating and rounding a mixture of experts.
//
// The gates and ups of all of a layer's experts read one input, and share its smoothing scales. But
// each expert's down projection reads a hidden layer of its own, and needs scales of its own.
// Those are multiplied into the rows of that expert's up projection, where they cost nothing and
// lose nothing, since each row has a scale anyway. Only their signs, which all share, are left to
// be applied as the model runs.
//
// A short text sends few tokens to some experts, or none. Such an expert is measured on the tokens
// that came nearest to choosing it.
#pragma once

#include "convert/calibration.h"
#include "convert/quantiser.h"

namespace sedum {

// The smoothing scales that a file holds for a stack of down projections.
std::vector<float> shared_signs(std::size_t hidden_width);

Result<ExpertInputs> measure_experts(const Original& model, const ops::Experts& op,
                                     const FloatRows& inputs, const FloatRows& router_logits,
                                     const Quantiser& tools);
// The most memory that it takes for this many tokens, besides its result.
std::size_t measuring_bytes(const ModelSpec& spec, const ops::Experts& op, std::size_t tokens,
                            const Quantiser& tools);

Status encode_ups(const Original& model, const ExpertInputs& experts,
                  const Quantiser::Target& target, const Quantiser& quantiser,
                  const ModelWriter::Sink& sink);
Status encode_downs(const Original& model, const ExpertInputs& experts, Encoding encoding,
                    const Quantiser& quantiser, const ModelWriter::Sink& sink);

}  // namespace sedum
