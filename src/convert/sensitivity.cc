#include "convert/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "backends/cpu/cpu_backend.h"
#include "backends/host_rows.h"
#include "convert/backward.h"
#include "convert/encode.h"
#include "convert/smoothing.h"
#include "kernels/top_k.h"
#include "quant/decode.h"

namespace sedum {
namespace {

template <typename T>
using ByFormat = std::array<T, kIntegerFormatCount>;

// A token's likeliest successors stand for its whole distribution.
struct Prediction {
  std::vector<Scored> best;  // Their logits.
  float peak = -INFINITY;
  double total = 0;  // Of exp(logit - peak), over the vocabulary.

  void add(std::span<float> logits, std::size_t first_token, const Kernels& kernels) {
    const float least = best.size() < kRefinedLogits ? -INFINITY : best.back().score;
    for (std::size_t index = 0; index < logits.size(); ++index) {
      if (logits[index] > least)
        best.push_back({logits[index], static_cast<Token>(first_token + index)});
    }
    if (best.empty()) return;
    std::ranges::stable_sort(best, std::greater(), &Scored::score);
    best.resize(std::min(best.size(), kRefinedLogits));
    total *= std::exp(std::exchange(peak, best[0].score) - best[0].score);
    total += kernels.exponentials(logits.data(), peak, 1, logits.size(), logits.data());
  }

  double probability(const Scored& scored) const { return std::exp(scored.score - peak) / total; }
};

// What rounding does to a row of weights of length one, after smoothing.
struct RoundingErrors {
  ByFormat<std::vector<double>> by_input;  // The square of its output's error, for each input.
  ByFormat<double> by_weight{};            // The mean square of a weight's error.
};

class Measurement {
 public:
  Measurement(const Original& model, const Calibration& calibration, std::span<const Token> tokens,
              File scratch, const Quantiser& tools, const Progress& progress)
      : model_(model),
        calibration_(calibration),
        tokens_(tokens),
        tape_(std::move(scratch)),
        tools_(tools),
        progress_(progress) {}

  Result<Sensitivities> run() {
    result_.narrow_values.resize(model_.spec.kv_caches.size());
    SEDUM_TRY(run_forward());
    SEDUM_ASSIGN(Matrix gradient, measure_head(*graph_.nodes.back().as<ops::Logits>()));
    SEDUM_TRY(run_backward(
        model_.spec, model_.weights, tape_, std::move(gradient), tools_,
        {.on_value = [&](NodeId id, const Matrix& own) { return measure_value(id, own); },
         .on_product = [&](const ProductGradient& product) { return measure_product(product); }}));
    return std::move(result_);
  }

 private:
  // Each pass counts for half.
  Status report_node(NodeId id, std::size_t done) const {
    const ops::Linear* layer = graph_.nodes[id].matmul();
    if (layer == nullptr) return {};
    return report(progress_, "calibrate", model_.spec.weights[layer->weight].name, done,
                  2 * graph_.nodes.size());
  }

  Status run_forward() {
    const auto record = [&](const Graph&, NodeId id, const ValueReader& value_of) -> Status {
      if (!Tape::keeps_inputs_of(graph_.nodes[id])) return {};
      for (const NodeId input : graph_.nodes[id].inputs)
        SEDUM_TRY(tape_.record(input, value_of(input)));
      return report_node(id, id + 1);
    };
    SEDUM_ASSIGN(const auto backend,
                 make_cpu_backend(model_.spec, model_.weights, kernels_, tools_.pool,
                                  {.max_rows = tokens_.size(), .observer = record}));
    return backend->run(
        {.graph = &graph_, .state = backend->new_state().get(), .input = {.tokens = tokens_}});
  }

  // From a sum of squares over the text.
  double divergence(double squares) const {
    return squares / 2 / static_cast<double>(tokens_.size());
  }

  const Siblings& siblings_of(WeightId id) const {
    return *std::ranges::find_if(calibration_.groups, [&](const Siblings& siblings) {
      return std::ranges::count(siblings.weights, id) > 0;
    });
  }

  // The squared length of each row after smoothing.
  std::vector<float> row_energies(const Tensor& weight, std::span<const float> smoothing) const {
    const std::vector<float> inverses = inverses_of(smoothing);
    std::vector<float> energies(weight.rows);
    tools_.pool.for_runs(
        weight.rows, [&](std::size_t first, std::size_t end, std::size_t /*worker*/) {
          std::vector<float> values(weight.columns);
          for (std::size_t row = first; row < end; ++row) {
            decode_row(weight, row, values.data());
            kernels_.scale(values.data(), 1, inverses.data(), values.size(), values.data());
            energies[row] = kernels_.sum_squares(values.data(), values.size());
          }
        });
    return energies;
  }

  // As encode_rows takes it. The rows are spread over the weight, and have a length of one.
  Matrix sample_tile(const Tensor& weight, std::span<const float> smoothing) const {
    const std::vector<float> inverses = inverses_of(smoothing);
    Matrix rows{kTileRows, smoothing.size()};
    for (std::size_t index = 0; index < kTileRows; ++index) {
      float* values = rows.row(index);
      decode_row(weight, (2 * index + 1) * weight.rows / (2 * kTileRows), values);
      kernels_.hadamard(values, inverses.data(), rows.columns, hadamard_block_for(rows.columns),
                        values);
      const float length = std::sqrt(kernels_.sum_squares(values, rows.columns));
      kernels_.scale(values, 1 / std::max(length, 1e-20F), nullptr, rows.columns, values);
    }
    return transposed(rows);
  }

  Result<RoundingErrors> rounding_errors(const Tensor& weight, std::span<const float> smoothing,
                                         const DirectionsFile::Entry& entry, const Matrix& inputs) {
    // Siblings come one after another, and working out their feedback takes longer than the rest.
    if (std::exchange(feedback_entry_, &entry) != &entry) {
      SEDUM_ASSIGN(directions_, model_.directions.read(entry));
      feedback_ = feedback_for(directions_);
    }
    const std::size_t width = smoothing.size();
    Matrix rotated{inputs.rows, width};
    for (std::size_t row = 0; row < inputs.rows; ++row) {
      float* values = rotated.row(row);
      std::copy_n(inputs.row(row), inputs.columns, values);
      kernels_.hadamard(values, smoothing.data(), width, hadamard_block_for(width), values);
    }
    const Matrix sample = sample_tile(weight, smoothing);
    RoundingErrors found;
    tools_.pool.for_each(kIntegerFormatCount, [&](std::size_t format, std::size_t /*worker*/) {
      const Encoding encoding = tiles_encoding(kIntegerFormats[format]);
      Matrix errors = sample;
      std::vector<std::uint8_t> stored(unit_bytes(encoding, width));
      encode_rows(kernels_, encoding, feedback_, errors.values, kTileRows, stored.data());
      const std::size_t count = errors.values.size();
      found.by_weight[format] =
          kernels_.sum_squares(errors.row(0), count) / static_cast<double>(count);
      const Matrix outputs = product(kernels_, tools_.pool, rotated, transposed(errors));
      for (std::size_t row = 0; row < inputs.rows; ++row)
        found.by_input[format].push_back(kernels_.sum_squares(outputs.row(row), kTileRows) /
                                         kTileRows);
    });
    return found;
  }

  Status measure_product(const ProductGradient& product) {
    const std::size_t stacked =
        std::max<std::size_t>(model_.spec.weights[product.weight].origin.experts, 1);
    const Tensor weight = model_.weights.tensors[product.weight].of_stack(product.expert, stacked);
    const Siblings& siblings = siblings_of(product.weight);
    const auto experts = std::ranges::find(calibration_.experts, product.weight,
                                           [](const ExpertInputs& each) { return each.op.down; });
    const bool has_own_inputs = experts != calibration_.experts.end();
    const auto& smoothing =
        has_own_inputs ? experts->smoothing[product.expert] : siblings.smoothing;
    const auto& entry = has_own_inputs ? experts->inputs[product.expert] : siblings.inputs;

    SEDUM_ASSIGN(const RoundingErrors errors,
                 rounding_errors(weight, smoothing, entry, product.inputs));
    const std::vector<float> energies = row_energies(weight, smoothing);
    std::vector<float> weighted(weight.rows);
    for (std::size_t row = 0; row < product.inputs.rows; ++row) {
      const float* gradient = product.gradient.row(row);
      kernels_.scale(gradient, 1, energies.data(), weight.rows, weighted.data());
      const double exposure = divergence(dot<float>(weighted.data(), gradient, weight.rows));
      for (std::size_t format = 0; format < kIntegerFormatCount; ++format)
        result_.weights[product.weight].by_format[format] +=
            exposure * errors.by_input[format][row];
    }
    return {};
  }

  std::vector<Prediction> predict(const ops::Logits& head, const Matrix& inputs) const {
    const Tensor& weight = model_.weights.tensors[head.linear.weight];
    const float* bias = model_.weights.vector(head.linear.bias);
    std::vector<Prediction> predictions(inputs.rows);
    for (std::size_t first = 0; first < weight.rows; first += kDecodedRows) {
      const std::size_t count = std::min(kDecodedRows, weight.rows - first);
      Matrix logits =
          product(kernels_, tools_.pool, inputs, decoded_rows(weight, first, count, tools_.pool));
      tools_.pool.for_each(inputs.rows, [&](std::size_t row, std::size_t /*worker*/) {
        const std::span own(logits.row(row), count);
        if (bias != nullptr) kernels_.add(own.data(), bias + first, count, own.data());
        if (head.soft_cap > 0) HostRows{kernels_}.soft_cap(own, head.soft_cap);
        predictions[row].add(own, first, kernels_);
      });
    }
    return predictions;
  }

  // Gives the gradient of its input. With random signs s, a logit's is sqrt(p) s - p (sqrt(p) . s).
  Result<Matrix> measure_head(const ops::Logits& head) {
    const Tensor& weight = model_.weights.tensors[head.linear.weight];
    const Siblings& siblings = siblings_of(head.linear.weight);
    const Matrix inputs = tape_.read(head.linear.input);
    const std::vector<Prediction> predictions = predict(head, inputs);
    SEDUM_ASSIGN(const RoundingErrors errors,
                 rounding_errors(weight, siblings.smoothing, siblings.inputs, inputs));
    const std::vector<float> energies = row_energies(weight, siblings.smoothing);
    const double mean_energy =
        std::accumulate(energies.begin(), energies.end(), 0.0) / static_cast<double>(weight.rows);

    WeightSensitivity& found = result_.weights[head.linear.weight];
    Matrix gradient{inputs.rows, inputs.columns};
    std::vector<float> values(weight.columns);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): files must be reproducible.
    for (std::size_t row = 0; row < inputs.rows; ++row) {
      const Prediction& prediction = predictions[row];
      std::vector<double> draws;
      double mass = 0;
      double refined = 0;
      for (const Scored& scored : prediction.best) {
        const double probability = prediction.probability(scored);
        draws.push_back(std::sqrt(probability) * (random() % 2 == 0 ? 1 : -1));
        mass += probability;
        refined += probability * (1 - probability) * energies[scored.token];
      }
      const double sum = std::accumulate(draws.begin(), draws.end(), 0.0);
      for (std::size_t index = 0; index < draws.size(); ++index) {
        const Scored& scored = prediction.best[index];
        const double capped = head.soft_cap > 0 ? scored.score / head.soft_cap : 0;
        const double slope =
            (draws[index] - prediction.probability(scored) / mass * sum) / std::sqrt(mass);
        decode_row(weight, scored.token, values.data());
        add_scaled(values.data(), static_cast<float>(slope * (1 - capped * capped)), values.size(),
                   gradient.row(row));
      }
      // A second plane brings the likeliest tokens to about 8 bits, and leaves the rest at 4.
      const double rest = std::max(1 - mass, 0.0) * mean_energy;
      for (std::size_t format = 0; format < kIntegerFormatCount; ++format)
        found.by_format[format] += divergence((refined + rest) * errors.by_input[format][row]);
      found.with_residual += divergence(refined * errors.by_input[kInt8Format.index][row] +
                                        rest * errors.by_input[kInt4Format.index][row]);
    }
    return gradient;
  }

  Status measure_table(WeightId id, const Matrix& gradient) {
    const Tensor& table = model_.weights.tensors[id];
    const Siblings& siblings = siblings_of(id);
    SEDUM_ASSIGN(const RoundingErrors errors,
                 rounding_errors(table, siblings.smoothing, siblings.inputs, {}));
    const std::vector<float> inverses = inverses_of(siblings.smoothing);
    std::vector<float> values(table.columns);
    const auto energy_of = [&](const float* given, const float* factors) -> double {
      kernels_.scale(given, 1, factors, values.size(), values.data());
      return kernels_.sum_squares(values.data(), values.size());
    };
    double exposure = 0;
    for (std::size_t row = 0; row < tokens_.size(); ++row) {
      decode_row(table, tokens_[row], values.data());
      const double energy = energy_of(values.data(), inverses.data());
      exposure += divergence(energy * energy_of(gradient.row(row), siblings.smoothing.data()));
    }
    WeightSensitivity& found = result_.weights[id];
    for (std::size_t format = 0; format < kIntegerFormatCount; ++format)
      found.by_format[format] += exposure * errors.by_weight[format];
    found.with_residual += exposure * errors.by_weight[kInt8Format.index];
    return {};
  }

  // Each value goes through the cache's own kernels and back.
  void measure_narrow_values(std::size_t cache, Matrix values, const Matrix& gradient) {
    const AttentionKernels& codec = kernels_.attention[index_of(CachePrecision::kK8V4)];
    const std::size_t size = model_.spec.kv_caches[cache].head_dim;
    std::vector<float> block(cache_block_bytes(size, CachePrecision::kK8V4) / sizeof(float));
    auto* bytes = reinterpret_cast<std::uint8_t*>(block.data());
    std::vector<float> key(size);
    std::vector<float> error(size);
    for (std::size_t start = 0; start < values.values.size(); start += size) {
      float* value = &values.values[start];
      kernels_.hadamard(value, nullptr, size, hadamard_block_for(size), value);
      codec.append(value, value, size, bytes, 0);
      codec.read(bytes, 0, size, key.data(), error.data());
      add_scaled(value, -1, size, error.data());
      const double mean_square =
          kernels_.sum_squares(error.data(), size) / static_cast<double>(size);
      result_.narrow_values[cache] +=
          divergence(mean_square * kernels_.sum_squares(&gradient.values[start], size));
    }
  }

  Status measure_value(NodeId id, const Matrix& gradient) {
    const Node& node = graph_.nodes[id];
    if (const auto* embedding = node.as<ops::TokenEmbedding>())
      return measure_table(embedding->table, gradient);
    for (const NodeId reader : node.readers) {
      const std::optional<KvCacheUse> use = graph_.nodes[reader].kv_cache_use();
      if (use && use->added && use->added->values == id)
        measure_narrow_values(use->cache, tape_.read(id), gradient);
    }
    return report_node(id, 2 * graph_.nodes.size() - id);
  }

  const Original& model_;
  const Graph& graph_ = *model_.spec.decoder();
  const Calibration& calibration_;
  std::span<const Token> tokens_;
  Tape tape_;
  const Quantiser& tools_;
  const Kernels& kernels_ = tools_.kernels;
  const Progress& progress_;
  const DirectionsFile::Entry* feedback_entry_ = nullptr;
  InputDirections directions_;
  Feedback feedback_;
  Sensitivities result_;
};

}  // namespace

Result<Sensitivities> measure_sensitivities(const Original& model, const Calibration& calibration,
                                            std::span<const Token> tokens, File scratch,
                                            const Quantiser& tools, const Progress& progress) {
  return Measurement(model, calibration, tokens, std::move(scratch), tools, progress).run();
}

Result<std::size_t> sensitivity_bytes(const ModelSpec& spec, const Weights& weights,
                                      std::size_t tokens, const Quantiser& tools) {
  const auto ignore = [](const Graph&, NodeId, const ValueReader&) { return Status(); };
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, weights, tools.kernels, tools.pool,
                                                    {.max_rows = tokens, .observer = ignore}));
  std::size_t widest = 0;
  for (const Node& node : std::span(spec.decoder()->nodes).first(spec.decoder()->nodes.size() - 1))
    widest = std::max(widest, node.columns);
  const std::size_t forward = backend->costs().scratch_bytes +
                              backend->new_state()->growth(0, tokens) +
                              tokens * widest * sizeof(float);
  const std::size_t head =
      spec.vocabulary_size * sizeof(float) + tokens * 4 * kDecodedRows * sizeof(Scored);
  return std::max(
      forward, backward_bytes(spec, tokens, tools) + head + tools.working_bytes(kTileRows, widest));
}

}  // namespace sedum
