#include "convert/divergence.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "format/reader.h"
#include "platform/memory_budget.h"
#include "platform/reservation.h"

namespace sedum {
namespace {

// The probabilities of the next token, after each token.
Result<std::vector<float>> predict(const ModelSpec& spec, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools,
                                   Pager* pager = nullptr) {
  tokens = tokens.first(std::min(tokens.size(), spec.context_length));
  const std::size_t width = spec.vocabulary_size;
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, weights, tools.kernels, tools.pool,
                                                    {.max_rows = tokens.size(), .pager = pager}));
  std::vector<float> values(tokens.size() * width);
  SEDUM_TRY(backend->run({.graph = spec.decoder(),
                          .state = backend->new_state().get(),
                          .input = {.tokens = tokens},
                          .output = {.rows = tokens.size(), .values = values.data()}}));
  for (float* row = values.data(); row < values.data() + values.size(); row += width) {
    const float total =
        tools.kernels.exponentials(row, *std::max_element(row, row + width), 1, width, row);
    tools.kernels.scale(row, 1 / total, nullptr, width, row);
  }
  return values;
}

// The most memory that it takes for this many tokens, with its result.
Result<std::size_t> prediction_bytes(const ModelSpec& spec, const Weights& weights,
                                     std::size_t tokens, const Quantiser& tools) {
  SEDUM_ASSIGN(const auto backend,
               make_cpu_backend(spec, weights, tools.kernels, tools.pool, {.max_rows = tokens}));
  return backend->costs().scratch_bytes + backend->new_state()->growth(0, tokens) +
         tokens * spec.vocabulary_size * sizeof(float);
}

}  // namespace

Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& spec,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools) {
  constexpr std::size_t kMostTokens = 128;
  constexpr float kLeastProbability = 1e-18F;  // The kernels round any less to zero.
  tokens = tokens.first(std::min({tokens.size(), kMostTokens, spec.context_length}));
  SEDUM_ASSIGN(const std::size_t each, prediction_bytes(spec, weights, tokens.size(), tools));
  if (!MemoryBudget::shared().has_spare(2 * each)) return std::optional<double>();
  SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * each));
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path));
  Pager pager(file.mapping(), file.section(Section::kStreamed), file.section(Section::kExperts));
  if (MemoryBudget::shared().ceiling() != 0) pager.keep_at_most(0);
  const std::vector precisions(spec.kv_caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights written, bind_weights(spec, file, precisions));
  SEDUM_ASSIGN(const std::vector<float> exact, predict(spec, weights, tokens, tools));
  SEDUM_ASSIGN(const std::vector<float> rough, predict(spec, written, tokens, tools, &pager));
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    sum += exact[index] *
           std::log((exact[index] + kLeastProbability) / (rough[index] + kLeastProbability));
  }
  return std::optional(sum / static_cast<double>(tokens.size()));
}

}  // namespace sedum
