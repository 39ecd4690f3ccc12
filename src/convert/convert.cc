#include "convert/convert.h"

#include <algorithm>
#include <cmath>

#include "convert/balance.h"
#include "convert/calibration.h"
#include "convert/description.h"
#include "convert/quantiser.h"
#include "convert/safetensors.h"
#include "kernels/select.h"

namespace sedum {
namespace {

// Decides what each weight becomes, and writes the file.
class Conversion {
 public:
  Conversion(Description model, const Weights& weights, const Quantiser& quantiser,
             const Progress& progress)
      : model_(std::move(model)), weights_(weights), quantiser_(quantiser), progress_(progress) {}

  // Also finds any weight that is not a number.
  Status measure_weights() {
    for (WeightId id = 0; id < graph().weights.size(); ++id) {
      const WeightSpec& spec = graph().weights[id];
      std::vector<double>& squares = column_squares_.emplace_back(spec.columns);
      quantiser_.add_column_squares(weights_.tensors[id], squares);
      if (!std::ranges::all_of(squares, [](double square) { return square < 1e60; })) {
        return fail(ErrorKind::kCorrupt, "tensor `{}` is damaged: it holds a NaN or an infinity",
                    spec.name);
      }
      SEDUM_TRY(report(progress_, "verify", spec.name, id + 1, graph().weights.size()));
    }
    return {};
  }

  void plan_floats() {
    model_.settings.caches.assign(graph().caches.size(), std::string(name_of(CachePrecision::kF32)));
    for (WeightId id = 0; id < graph().weights.size(); ++id) add_unchanged(id);
  }

  Status plan_integers(Encoding encoding) {
    SEDUM_ASSIGN(const Calibration calibration,
                 calibrate(graph(), weights_, model_.calibration_tokens, quantiser_.kernels,
                           quantiser_.pool, progress_));
    for (std::size_t index = 0; index < graph().caches.size(); ++index) {
      const CachePlan& plan = calibration.caches[index];
      model_.settings.caches.emplace_back(name_of(plan.precision));
      if (!plan.factors.empty()) writer_.add_vector(factors_name(graph().caches[index]), plan.factors);
    }

    std::vector<bool> planned(graph().weights.size());
    for (const auto& [input, mean_squares] : calibration.mean_squares) {
      std::vector<WeightId> siblings;
      for (const Node& node : graph().nodes) {
        const bool multiplies = node.op == Op::kLinear || node.op == Op::kHead;
        if (!multiplies || node.inputs[0] != input || planned[*node.weight]) continue;
        siblings.push_back(*node.weight);
        planned[*node.weight] = true;
      }
      add_siblings(siblings, mean_squares, encoding);
    }
    for (WeightId id = 0; id < graph().weights.size(); ++id) {
      if (graph().weights[id].is_vector()) {
        add_unchanged(id);
      } else if (!planned[id]) {
        // A table that is only gathered from costs no time, so it keeps 8 bits.
        add_siblings({id}, column_squares_[id], Encoding::kInt8Rows);
      }
    }
    return {};
  }

  Status write(const std::string& quant, const std::string& destination) {
    model_.settings.quant = quant;
    writer_.add_blob(kConfigEntry, model_.config);
    writer_.add_blob(kSettingsEntry, model_.settings.dump());
    writer_.add_blob(kTokenizerEntry, model_.tokenizer_tables);
    for (const auto& [name, source] : model_.templates) writer_.add_blob(name, source);
    return writer_.write(destination);
  }

 private:
  using Produce = std::function<Status(const ModelWriter::Sink&)>;

  const Graph& graph() const { return model_.graph; }

  void add(ModelWriter::TensorEntry entry, WeightId id, Produce produce) {
    entry.rows = graph().weights[id].rows;
    entry.columns = graph().weights[id].columns;
    total_bytes_ += encoded_bytes(entry.encoding, entry.rows, entry.columns);
    entry.produce = [this, id, inner = std::move(produce)](const ModelWriter::Sink& sink) {
      return inner([&](Bytes piece) -> Status {
        SEDUM_TRY(sink(piece));
        done_bytes_ += piece.size();
        return report(progress_, "convert", graph().weights[id].name, done_bytes_, total_bytes_);
      });
    };
    writer_.add_tensor(std::move(entry));
  }

  void add_unchanged(WeightId id) {
    const WeightSpec& spec = graph().weights[id];
    const Tensor& weight = weights_.tensors[id];
    const Section section = spec.multiplied ? Section::kStreamed
                            : spec.gathered ? Section::kGathered
                                            : Section::kSmall;
    add({.name = spec.name, .encoding = weight.encoding, .section = section}, id,
        [&weight](const ModelWriter::Sink& sink) { return sink({weight.data, weight.bytes()}); });
  }

  // Weights on one input share a balance, so that the input is quantised once for all of them.
  void add_siblings(const std::vector<WeightId>& siblings, std::span<const double> input_squares,
                    Encoding encoding) {
    if (siblings.empty()) return;
    std::vector<double> weight_squares(input_squares.size());
    for (const WeightId id : siblings) {
      std::ranges::transform(weight_squares, column_squares_[id], weight_squares.begin(), std::plus());
    }
    const std::size_t width = padded_width(input_squares.size());
    const std::vector<float> balance = balance_factors(input_squares, weight_squares, width);
    const std::string balance_name = graph().weights[siblings[0]].name + ":balance";
    writer_.add_vector(balance_name, balance);

    for (const WeightId id : siblings) {
      const auto encoder = [&](bool residual) {
        return [=, this](const ModelWriter::Sink& sink) {
          return quantiser_.encode(weights_.tensors[id], {encoding, balance, residual}, sink);
        };
      };
      ModelWriter::TensorEntry entry{
          .name = graph().weights[id].name,
          .encoding = encoding,
          .section = is_tiled(encoding) ? Section::kStreamed : Section::kGathered,
          .rotation = rotation_for(width),
          .balance = balance_name};
      if (encoding == Encoding::kInt4Tiles && id == graph().nodes.back().weight) {
        ModelWriter::TensorEntry plane = entry;
        plane.name = entry.residual = entry.name + ":residual";
        plane.encoding = Encoding::kInt4Rows;
        plane.section = Section::kGathered;
        add(std::move(plane), id, encoder(true));
      }
      add(std::move(entry), id, encoder(false));
    }
  }

  Description model_;
  const Weights& weights_;
  const Quantiser& quantiser_;
  const Progress& progress_;
  std::vector<std::vector<double>> column_squares_;  // By WeightId.
  ModelWriter writer_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace

Result<std::string> canonical_quant(std::string_view quant) {
  if (quant.empty()) return "int4";
  if (quant == "int4" || quant == "int8" || quant == "f32") return std::string(quant);
  return fail(ErrorKind::kInvalidArgument, "the precision `{}` is unknown; choose int4, int8 or f32",
              quant);
}

Status check_convertible(const std::string& folder) {
  SEDUM_TRY(read_description(folder));
  return {};
}

Status convert(const std::string& folder, const std::string& destination,
               const ConvertOptions& options) {
  SEDUM_ASSIGN(const std::string quant, canonical_quant(options.quant));
  // Tried now, so that a destination that cannot be written costs no waiting.
  SEDUM_TRY(AtomicFile::create(destination));
  SEDUM_ASSIGN(Description model, read_description(folder));
  SEDUM_ASSIGN(const Safetensors checkpoint, Safetensors::open(folder));
  const std::vector precisions(model.graph.caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights weights, bind_weights(model.graph, checkpoint, precisions));
  SEDUM_ASSIGN(const Kernels* kernels, select_kernels());
  SEDUM_ASSIGN(const auto pool, ThreadPool::create(options.threads));

  const Quantiser quantiser{*kernels, *pool};
  Conversion conversion(std::move(model), weights, quantiser, options.progress);
  SEDUM_TRY(conversion.measure_weights());
  if (quant == "f32") {
    conversion.plan_floats();
  } else {
    SEDUM_TRY(conversion.plan_integers(quant == "int4" ? Encoding::kInt4Tiles : Encoding::kInt8Tiles));
  }
  return conversion.write(quant, destination);
}

}  // namespace sedum
