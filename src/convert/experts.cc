#include "convert/experts.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "backends/routing.h"
#include "convert/matrix.h"
#include "convert/smoothing.h"
#include "quant/decode.h"

namespace sedum {
namespace {

constexpr std::size_t kLeastTokens = 64;  // That an expert is measured on.

// For each token and expert, how far the expert's logit is below that of the last to be chosen. It
// is minus infinity for those that were chosen.
std::vector<float> shortfalls(const ops::Experts& op, const FloatRows& logits,
                              const float* score_bias) {
  std::vector<float> all;
  std::vector<ExpertChoice> chosen(op.routing.chosen);
  for (std::size_t row = 0; row < logits.rows; ++row) {
    const std::span own(logits.values + row * logits.stride, logits.columns);
    choose_experts(op.routing, own.data(), score_bias, chosen);
    for (const float logit : own) all.push_back(own[chosen.back().expert] - logit);
    for (const ExpertChoice& choice : chosen) all[row * own.size() + choice.expert] = -INFINITY;
  }
  return all;
}

// The rows that chose the expert, and then those that nearly did.
Matrix nearest_rows(const FloatRows& inputs, std::span<const float> shortfall, std::size_t expert) {
  const auto shortfall_of = [&](std::size_t row) {
    return shortfall[row * (shortfall.size() / inputs.rows) + expert];
  };
  std::vector<std::size_t> order(inputs.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, shortfall_of);
  const std::size_t routed = std::ranges::count(order, -INFINITY, shortfall_of);
  order.resize(std::min(std::max(routed, kLeastTokens), order.size()));

  Matrix rows{order.size(), inputs.columns};
  for (std::size_t index = 0; index < order.size(); ++index)
    std::copy_n(inputs.values + order[index] * inputs.stride, inputs.columns, rows.row(index));
  return rows;
}

// A stack of up projections, each row times the size of its channel's smoothing scale.
class SmoothedUps : public RowSource {
 public:
  SmoothedUps(const Tensor& ups, const ExpertInputs& experts) : ups_(ups), experts_(experts) {}

  void write_row(std::size_t row, float* out) const override {
    const std::size_t each = ups_.rows / experts_.smoothing.size();
    const float factor = std::abs(experts_.smoothing[row / each][row % each]);
    decode_row(ups_, row, out);
    for (float& value : std::span(out, ups_.columns)) value *= factor;
  }

 private:
  const Tensor& ups_;
  const ExpertInputs& experts_;
};

}  // namespace

std::vector<float> shared_signs(std::size_t hidden_width) {
  const std::vector<double> even(hidden_width, 1);
  return smoothing_scales(even, even, padded_width(hidden_width));
}

Result<ExpertInputs> measure_experts(const Original& model, const ops::Experts& op,
                                     const FloatRows& inputs, const FloatRows& router_logits,
                                     const Quantiser& tools) {
  const std::size_t count = op.routing.experts;
  ExpertInputs measured{op, std::vector<std::vector<float>>(count),
                        std::vector<DirectionsFile::Entry>(count)};
  const std::vector<float> shortfall =
      shortfalls(op, router_logits, model.weights.vector(op.score_bias));
  std::mutex mutex;
  Status status;
  tools.pool.for_each(count, [&](std::size_t expert, std::size_t /*worker*/) {
    const auto own = [&](WeightId id) { return model.weights.tensors[id].of_stack(expert, count); };
    const Matrix rows = nearest_rows(inputs, shortfall, expert);
    Matrix hidden = apply_weight(rows, own(op.gate), tools);
    tools.kernels.activate(op.activation, hidden.row(0),
                           apply_weight(rows, own(op.up), tools).row(0), hidden.values.size(),
                           hidden.row(0));

    const std::size_t width = hidden.columns;
    const FloatRows hidden_rows = hidden.view();
    std::vector<double> weight_squares(width);
    tools.add_column_squares(own(op.down), weight_squares);
    measured.smoothing[expert] =
        smoothing_scales(column_mean_squares(hidden_rows), weight_squares, padded_width(width));
    const InputDirections directions =
        find_directions(tools.kernels, tools.pool, hidden_rows, measured.smoothing[expert]);

    const std::lock_guard lock(mutex);
    const Result<DirectionsFile::Entry> entry = model.directions.add(directions);
    if (entry.ok()) measured.inputs[expert] = *entry;
    if (!entry.ok()) status = entry.error();
  });
  SEDUM_TRY(status);
  return measured;
}

std::size_t measuring_bytes(const ModelSpec& spec, const ops::Experts& op, std::size_t tokens,
                            const Quantiser& tools) {
  const std::size_t width = spec.weights[op.gate].columns;
  const std::size_t hidden_width = spec.weights[op.down].columns;
  const std::size_t each_thread =
      ((tokens + kDecodedRows) * width + tokens * (2 * hidden_width + kDecodedRows)) *
          sizeof(float) +
      tools.working_bytes(kTileRows, hidden_width) + find_directions_bytes(tokens, hidden_width);
  return 2 * tokens * op.routing.experts * sizeof(float) + tools.pool.size() * each_thread;
}

Status encode_ups(const Original& model, const ExpertInputs& experts,
                  const Quantiser::Target& target, const Quantiser& quantiser,
                  const ModelWriter::Sink& sink) {
  const Tensor& ups = model.weights.tensors[experts.op.up];
  const SmoothedUps rows(ups, experts);
  return quantiser.encode({.encoding = Encoding::kComputed,
                           .rows = ups.rows,
                           .columns = ups.columns,
                           .computed = &rows},
                          target, sink);
}

Status encode_downs(const Original& model, const ExpertInputs& experts, Encoding encoding,
                    const Quantiser& quantiser, const ModelWriter::Sink& sink) {
  const std::size_t count = experts.op.routing.experts;
  for (std::size_t expert = 0; expert < count; ++expert) {
    SEDUM_ASSIGN(const InputDirections inputs, model.directions.read(experts.inputs[expert]));
    SEDUM_TRY(quantiser.encode(model.weights.tensors[experts.op.down].of_stack(expert, count),
                               {encoding, experts.smoothing[expert], inputs}, sink));
  }
  return {};
}

}  // namespace sedum
