#include "convert/probe.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "format/reader.h"

namespace sedum {

Result<std::vector<float>> predict(const Graph& graph, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools) {
  tokens = tokens.first(std::min(tokens.size(), graph.context_length));
  const std::size_t width = graph.vocabulary_size();
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(graph, weights, tools.kernels, tools.pool,
                                                    {.max_rows = tokens.size()}));
  std::vector<float> values(tokens.size() * width);
  SEDUM_TRY(backend->run({tokens, 0, backend->new_state().get(), tokens.size(), values.data()}));
  for (float* row = values.data(); row < values.data() + values.size(); row += width) {
    const float total =
        tools.kernels.exponentials(row, *std::max_element(row, row + width), 1, width, row);
    tools.kernels.scale(row, 1 / total, nullptr, width, row);
  }
  return values;
}

Result<double> divergence_of_file(const std::string& path, const Graph& graph,
                                  const Weights& weights, std::span<const Token> tokens,
                                  const Quantiser& tools) {
  constexpr std::size_t kMostTokens = 128;
  constexpr float kLeastProbability = 1e-18F;  // The kernels round any less to zero.
  tokens = tokens.first(std::min({tokens.size(), kMostTokens, graph.context_length}));
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path));
  const std::vector precisions(graph.caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights written, bind_weights(graph, file, precisions));
  SEDUM_ASSIGN(const std::vector<float> exact, predict(graph, weights, tokens, tools));
  SEDUM_ASSIGN(const std::vector<float> rough, predict(graph, written, tokens, tools));
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    sum += exact[index] *
           std::log((exact[index] + kLeastProbability) / (rough[index] + kLeastProbability));
  }
  return sum / static_cast<double>(tokens.size());
}

}  // namespace sedum
