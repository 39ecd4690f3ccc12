// All of a conversion that comes before its weights: reading the model's description, settling its
// precision, and reserving memory for the stages that follow.
#pragma once

#include <memory>
#include <string>

#include "checkpoint/adapter.h"
#include "checkpoint/description.h"
#include "convert/convert.h"
#include "convert/recipe.h"
#include "kernels/table.h"
#include "platform/reservation.h"
#include "platform/thread_pool.h"

namespace sedum {

// An int8 cache would add more than a tenth to the error of weights as good as Q8_0.
constexpr double kMostBitsForInt8Cache = 7.5;

// Whether a cache of the precision with this name, if there is one, must be calibrated.
bool needs_smoothing(std::string_view cache);
// The most tokens that sensitivities are measured on, which is none if nothing depends on them.
std::size_t sensitivity_tokens(const Recipe& recipe, const ModelSpec& spec,
                               const ConvertOptions& options);

// A model that has been read but for its weights, and what converting it will take.
struct Prepared {
  Reservation room;  // For all that is still to come. It is empty if there is no ceiling.
  ModelMetadata model;
  ConvertOptions options;
  const Recipe* recipe = nullptr;
  const Kernels* kernels = nullptr;
  std::unique_ptr<ThreadPool> pool;
};

// These fail with the least ceiling that would do for every stage. The pointers may be null.
Result<Prepared> prepare_folder(const std::string& folder, const ConvertOptions& options,
                                const Adapter* adapter, const Safetensors* weights = nullptr);
Result<Prepared> prepare_gguf(const GgufFile& file, const ConvertOptions& options,
                              const GgufFile* towers = nullptr);

}  // namespace sedum
