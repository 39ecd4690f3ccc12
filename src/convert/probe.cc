#include "convert/probe.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "format/reader.h"
#include "platform/reservation.h"
#include "platform/memory_budget.h"

namespace sedum {

Result<std::vector<float>> predict(const ModelSpec& graph, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools,
                                   Pager* pager) {
  tokens = tokens.first(std::min(tokens.size(), graph.context_length));
  const std::size_t width = graph.vocabulary_size();
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(graph, weights, tools.kernels, tools.pool,
                                                    {.max_rows = tokens.size(), .pager = pager}));
  std::vector<float> values(tokens.size() * width);
  SEDUM_TRY(backend->run({tokens, 0, backend->new_state().get(), tokens.size(), values.data()}));
  for (float* row = values.data(); row < values.data() + values.size(); row += width) {
    const float total =
        tools.kernels.exponentials(row, *std::max_element(row, row + width), 1, width, row);
    tools.kernels.scale(row, 1 / total, nullptr, width, row);
  }
  return values;
}

Result<std::size_t> prediction_bytes(const ModelSpec& graph, const Weights& weights, std::size_t tokens,
                                     const Quantiser& tools) {
  SEDUM_ASSIGN(const auto backend,
               make_cpu_backend(graph, weights, tools.kernels, tools.pool, {.max_rows = tokens}));
  return backend->costs().scratch_bytes + backend->new_state()->growth(0, tokens) +
         tokens * graph.vocabulary_size() * sizeof(float);
}

Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& graph,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools) {
  constexpr std::size_t kMostTokens = 128;
  constexpr float kLeastProbability = 1e-18F;  // The kernels round any less to zero.
  tokens = tokens.first(std::min({tokens.size(), kMostTokens, graph.context_length}));
  SEDUM_ASSIGN(const std::size_t each, prediction_bytes(graph, weights, tokens.size(), tools));
  if (!MemoryBudget::shared().has_spare(2 * each)) return std::optional<double>();
  SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * each));
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path));
  Pager pager(file.mapping(), file.section(Section::kStreamed));
  if (MemoryBudget::shared().ceiling() != 0) pager.keep_at_most(0);
  const std::vector precisions(graph.caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights written, bind_weights(graph, file, precisions));
  SEDUM_ASSIGN(const std::vector<float> exact, predict(graph, weights, tokens, tools));
  SEDUM_ASSIGN(const std::vector<float> rough, predict(graph, written, tokens, tools, &pager));
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    sum += exact[index] *
           std::log((exact[index] + kLeastProbability) / (rough[index] + kLeastProbability));
  }
  return std::optional(sum / static_cast<double>(tokens.size()));
}

}  // namespace sedum
