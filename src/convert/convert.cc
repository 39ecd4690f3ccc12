#include "convert/convert.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/build.h"
#include "checkpoint/description.h"
#include "checkpoint/gguf_checkpoint.h"
#include "convert/smoothing.h"
#include "convert/budget.h"
#include "convert/calibration.h"
#include "convert/keep.h"
#include "convert/preparation.h"
#include "convert/probe.h"
#include "convert/quantiser.h"
#include "format/reader.h"
#include "media/babble.h"
#include "media/log_mel.h"
#include "models/families.h"
#include "platform/folder.h"
#include "platform/scratch_file.h"

namespace sedum {
namespace {

// Decides what each weight becomes, and writes the file.
class Conversion {
 public:
  Conversion(Description& model, const SourceWeights& source, const Weights& weights,
             const Quantiser& quantiser, DirectionsFile& directions, const Progress& progress)
      : model_(model),
        source_(source),
        weights_(weights),
        quantiser_(quantiser),
        directions_(directions),
        progress_(progress) {}

  // Also finds any weight that is not a number.
  Status measure_weights() {
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      const WeightSpec& spec = spec().weights[id];
      std::vector<double>& squares = original_.column_squares.emplace_back(spec.columns);
      quantiser_.add_column_squares(weights_.tensors[id], squares);
      if (!std::ranges::all_of(squares, [](double square) { return square < 1e60; })) {
        return fail(ErrorKind::kCorrupt, "tensor `{}` is damaged: it holds a NaN or an infinity",
                    spec.name);
      }
      SEDUM_TRY(report(progress_, "verify", spec.name, id + 1, spec().weights.size()));
    }
    return {};
  }

  Status decide(const ConvertOptions& options) {
    model_.settings.quant = options.quant;
    const bool measured = rounds() || options.cache == "int8" ||
                          (options.quant == "original" && stored_bits() < kMostBitsForInt8Cache);
    if (const std::optional<AudioConfig>& hearing = spec().hearing; hearing && !kChatOnly) {
      const std::size_t samples = calibration_samples(*hearing);
      original_.frames = LogMel(*hearing, quantiser_.kernels).of(babble(samples));
    }
    if (measured) {
      SEDUM_ASSIGN(calibration_,
                   calibrate(original_, quantiser_.kernels, quantiser_.pool,
                             rounds() ? Learning::kEverything : Learning::kCaches, progress_));
    }
    if (rounds()) group_gathered_tables();
    const CachePrecision unmeasured =
        options.quant == "f32" ? CachePrecision::kF32 : CachePrecision::kInt16;
    for (std::size_t index = 0; index < spec().caches.size(); ++index) {
      const CachePrecision own = measured ? calibration_.caches[index].precision : unmeasured;
      model_.settings.caches.emplace_back(options.cache.empty() ? name_of(own) : options.cache);
    }
    lay_out();
    return options.bits == 0 ? Status() : spend(options.bits);
  }

  Status write(const std::string& destination) const { return writer_.write(destination); }

  // For each weight that is multiplied by.
  double stored_bits() const {
    std::size_t bytes = 0;
    std::size_t count = 0;
    for (const WeightSpec& spec : spec().weights) {
      if (!spec.multiplied) continue;
      bytes += encoded_bytes(source_.at(spec.name).stored_encoding(), spec.rows, spec.columns);
      count += spec.rows * spec.columns;
    }
    return 8 * static_cast<double>(bytes) / static_cast<double>(count);
  }

  bool rounds() const { return model_.settings.quant.starts_with("int"); }

 private:
  using Produce = std::function<Status(const ModelWriter::Sink&)>;

  const ModelSpec& spec() const { return model_.graph; }

  void group_gathered_tables() {
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      const WeightSpec& spec = spec().weights[id];
      if (spec.is_vector() || spec.multiplied) continue;
      const std::vector<double> even(spec.columns, 1);
      calibration_.groups.push_back(
          {{id}, smoothing_scales(even, original_.column_squares[id], padded_width(spec.columns))});
    }
  }

  Status spend(double bits) {
    const double bytes_per_bit = static_cast<double>(spec().parameters()) / 8;
    const auto least = static_cast<double>(writer_.size_bound());
    if (bits * bytes_per_bit < least) {
      return fail(ErrorKind::kInvalidArgument,
                  "{} bits a weight are too few; this model needs {:.2f}", bits,
                  std::ceil(100 * least / bytes_per_bit) / 100);
    }
    const auto spare = static_cast<std::size_t>(bits * bytes_per_bit - least);
    SEDUM_ASSIGN(raised_,
                 choose_int8_weights(original_, calibration_, quantiser_, spare, progress_));
    lay_out();
    return {};
  }

  // Such a weight is tiny, and its errors would build up from token to token.
  bool gates_a_recurrence(WeightId id) const {
    const auto is_its_output = [&](NodeId node) { return spec().nodes[node].weight == id; };
    return std::ranges::any_of(spec().nodes, [&](const Node& node) {
      return node.op == Op::kDeltaRule && std::ranges::any_of(node.inputs, is_its_output);
    });
  }

  // The layers that an encoder is entered by, and left by, are small and have no residual path
  // around them.
  bool bounds_an_encoder(WeightId id) const {
    return std::ranges::any_of(encoder(), [&](const Node& node) {
      if (node.weight != id || !node.multiplies()) return false;
      const Node& input = spec().nodes[node.inputs[0]];
      const bool projects = node.is_pooled || (spec().sight && &node > &pooling());
      return node.op == Op::kHead || input.op == Op::kFrames || input.reads_neighbours() ||
             projects;
    });
  }

  std::span<const Node> encoder() const {
    return std::span(spec().nodes).first(spec().encoder_nodes);
  }
  const Node& pooling() const { return *std::ranges::find_if(encoder(), &Node::pools); }

  // A tower is needed only now and then, so it lies with what is never kept in memory.
  Section section_of(WeightId id) const {
    const WeightSpec& spec = spec().weights[id];
    if (spec.is_vector()) return Section::kSmall;
    const bool in_tower = spec().sight && std::ranges::count(encoder(), id, &Node::weight) > 0;
    return spec.multiplied && !in_tower ? Section::kStreamed : Section::kGathered;
  }

  Encoding encoding_of(WeightId id) const {
    // A table that is only gathered from costs no time, so it keeps 8 bits.
    if (!spec().weights[id].multiplied) return Encoding::kInt8Rows;
    const bool four_bits = model_.settings.quant == "int4" && !raised_.contains(id) &&
                           !gates_a_recurrence(id) && !bounds_an_encoder(id);
    return four_bits ? Encoding::kInt4Tiles : Encoding::kInt8Tiles;
  }

  // Declares every entry afresh.
  void lay_out() {
    writer_ = {};
    total_bytes_ = 0;
    writer_.add_blob(kConfigEntry, model_.config);
    writer_.add_blob(kSettingsEntry, model_.settings.dump());
    writer_.add_blob(kTokenizerEntry, model_.tokenizer_tables);
    for (const auto& [name, source] : model_.templates) writer_.add_blob(name, source);
    for (std::size_t index = 0; index < calibration_.caches.size(); ++index) {
      writer_.add_vector(factors_name(spec().caches[index]), calibration_.caches[index].factors);
    }
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      if (spec().weights[id].is_vector() || !rounds()) add_unchanged(id);
    }
    for (const Siblings& siblings : calibration_.groups) {
      writer_.add_vector(smoothing_name(siblings), siblings.smoothing);
      for (const WeightId id : siblings.weights) add_encoded(id, encoding_of(id), siblings);
    }
  }

  void add(ModelWriter::TensorEntry entry, WeightId id, Produce produce) {
    entry.rows = spec().weights[id].rows;
    entry.columns = spec().weights[id].columns;
    total_bytes_ += encoded_bytes(entry.encoding, entry.rows, entry.columns);
    entry.produce = [this, id, inner = std::move(produce)](const ModelWriter::Sink& sink) {
      return inner([&](Bytes piece) -> Status {
        SEDUM_TRY(source_.at(spec().weights[id].name).status());
        SEDUM_TRY(sink(piece));
        done_bytes_ += piece.size();
        return report(progress_, "convert", spec().weights[id].name, done_bytes_, total_bytes_);
      });
    };
    writer_.add_tensor(std::move(entry));
  }

  void add_unchanged(WeightId id) {
    const WeightSpec& spec = spec().weights[id];
    const SourceWeight& weight = source_.at(spec.name);
    const Encoding encoding = kept_encoding(weight, spec, model_.settings.quant == "original");
    add({.name = spec.name, .encoding = encoding, .section = section_of(id)}, id,
        [=, this, &weight](const ModelWriter::Sink& sink) {
          return write_kept(weight, encoding, quantiser_.pool, sink);
        });
  }

  std::string smoothing_name(const Siblings& siblings) const {
    return spec().weights[siblings.weights[0]].name + ":balance";
  }

  void add_encoded(WeightId id, Encoding encoding, const Siblings& siblings) {
    const auto encoder = [&](bool residual) {
      return [=, this, &siblings](const ModelWriter::Sink& sink) -> Status {
        SEDUM_ASSIGN(const InputDirections inputs, directions_.read(siblings.inputs));
        return quantiser_.encode(weights_.tensors[id],
                                 {encoding, siblings.smoothing, inputs, residual}, sink);
      };
    };
    ModelWriter::TensorEntry entry{.name = spec().weights[id].name,
                                   .encoding = encoding,
                                   .section = section_of(id),
                                   .hadamard_block = hadamard_block_for(siblings.smoothing.size()),
                                   .smoothing = smoothing_name(siblings)};
    if (encoding == Encoding::kInt4Tiles && id == spec().nodes.back().weight) {
      ModelWriter::TensorEntry plane = entry;
      plane.name = entry.residual = entry.name + ":residual";
      plane.encoding = Encoding::kInt4Rows;
      plane.section = Section::kGathered;
      add(std::move(plane), id, encoder(true));
    }
    add(std::move(entry), id, encoder(false));
  }

  Description& model_;
  const SourceWeights& source_;
  const Weights& weights_;
  const Quantiser& quantiser_;
  DirectionsFile& directions_;
  const Progress& progress_;
  Original original_{
      model_.graph, weights_,   {}, model_.calibration_tokens, model_.calibration_texts,
      {},           directions_};
  Calibration calibration_;
  std::set<WeightId> raised_;  // To int8, in an int4 file.
  ModelWriter writer_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
};

Result<ConvertOptions> checked(ConvertOptions options, bool from_gguf) {
  SEDUM_ASSIGN(options.quant, canonical_quant(options.quant, from_gguf));
  if (from_gguf && !options.lora.empty()) {
    return fail(
        ErrorKind::kInvalidArgument,
        "an adapter cannot be merged into a GGUF file; give the checkpoint that it was trained on");
  }
  if (options.quant.empty() && options.bits != 0) options.quant = "int4";
  const bool usable_bits = options.quant == "int4" && options.bits > 0 && options.bits <= 32;
  if (options.bits != 0 && !usable_bits) {
    return fail(ErrorKind::kInvalidArgument,
                "`bits` must be from 0 to 32, and applies only to int4");
  }
  if (!options.cache.empty() && !cache_precision_named(options.cache).ok()) {
    return fail(ErrorKind::kInvalidArgument,
                "the cache precision `{}` is unknown; choose int8, int16 or f32", options.cache);
  }
  if (options.quant == "f32" && options.cache == "int8") {
    return fail(ErrorKind::kInvalidArgument, "an int8 cache needs int4 or int8 weights");
  }
  return options;
}

Status convert_weights(Prepared& job, const Checkpoint& checkpoint, const Adapter* adapter,
                       const std::string& destination) {
  Description& model = job.model;
  const ConvertOptions& options = job.options;
  if (!options.sampling.empty()) {
    SEDUM_ASSIGN(const Json sampling, parse_json(options.sampling));
    for (const auto& [key, value] : sampling.items())
      SEDUM_TRY(model.settings.sampling.set(key, value));
  }
  const SourceAccess access = job.room.size() == 0 ? SourceAccess::kMapped : SourceAccess::kRead;
  SEDUM_ASSIGN(const SourceWeights source,
               SourceWeights::make(model.graph, checkpoint, adapter, access));
  const std::vector precisions(model.graph.caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights weights, bind_weights(model.graph, source, precisions));
  SEDUM_ASSIGN(File scratch, create_scratch_file_beside(destination));
  DirectionsFile directions(std::move(scratch));

  const Quantiser quantiser{*job.kernels, *job.pool};
  Conversion conversion(model, source, weights, quantiser, directions, options.progress);
  SEDUM_TRY(conversion.measure_weights());
  SEDUM_TRY(conversion.decide(options));
  SEDUM_TRY(source.status());
  SEDUM_TRY(conversion.write(destination));

  const auto has_blocks = [&](const WeightSpec& spec) {
    return info_of(source.at(spec.name).stored_encoding()).blocks != nullptr;
  };
  if (!conversion.rounds() || !options.progress ||
      std::ranges::none_of(model.graph.weights, has_blocks))
    return {};
  SEDUM_ASSIGN(
      const std::optional<double> added,
      divergence_of_file(destination, model.graph, weights, model.trial_tokens, quantiser));
  // The file is in place, so it is too late to cancel.
  options.progress(
      "note",
      formatted("Requantising {:.1f}-bit weights to {} adds {}to what the GGUF file had lost "
                "already. The original checkpoint would convert better.",
                conversion.stored_bits(), options.quant,
                added ? formatted("about {:.2g} of KL divergence ", *added) : ""),
      0, 0);
  return {};
}

}  // namespace

Result<std::string> canonical_quant(std::string_view quant, bool from_gguf) {
  if (quant.empty()) return from_gguf ? "original" : "";
  if (quant == "original" && !from_gguf) {
    return fail(ErrorKind::kInvalidArgument,
                "the precision `original` is for GGUF files; f32 keeps a checkpoint's values");
  }
  if (quant == "int4" || quant == "int8" || quant == "f32" || quant == "original")
    return std::string(quant);
  return fail(ErrorKind::kInvalidArgument,
              "the precision `{}` is unknown; choose int4, int8, f32 or original", quant);
}

Result<std::string> default_quant(const std::string& path) {
  if (path_status(path).kind == PathKind::kFolder) {
    SEDUM_ASSIGN(const Description model, read_architecture(path));
    return default_quant_for(model.graph);
  }
  SEDUM_ASSIGN(const std::string config, read_model_config(path));
  SEDUM_ASSIGN(const ModelSpec graph, build_model_spec(config));
  return default_quant_for(graph);
}

Status check_convertible(const std::string& folder, const ConvertOptions& options) {
  SEDUM_TRY(prepare_folder(folder, options, nullptr));
  return {};
}

Status convert(const std::string& source, const std::string& destination,
               const ConvertOptions& options) {
  const bool from_gguf = path_status(source).kind == PathKind::kFile;
  SEDUM_ASSIGN(const ConvertOptions wanted, checked(options, from_gguf));
  if (is_gguf_file(destination)) {
    return fail(ErrorKind::kInvalidArgument, "{} is a GGUF file; write to another name",
                destination);
  }
  // Tried now, so that a destination that cannot be written costs no waiting.
  SEDUM_TRY(AtomicFile::create(destination));
  if (from_gguf) {
    SEDUM_ASSIGN(const GgufFile file, GgufFile::open(source));
    SEDUM_ASSIGN(Prepared job, prepare_gguf(file, wanted));
    return convert_weights(job, GgufCheckpoint(file, job.model.graph), nullptr, destination);
  }

  std::optional<Adapter> adapter;
  if (!wanted.lora.empty()) {
    SEDUM_ASSIGN(adapter, Adapter::open(wanted.lora));
  }
  const Adapter* merged = adapter ? &*adapter : nullptr;
  SEDUM_ASSIGN(Prepared job, prepare_folder(source, wanted, merged));
  SEDUM_ASSIGN(const Safetensors checkpoint, Safetensors::open(source));
  return convert_weights(job, checkpoint, merged, destination);
}

}  // namespace sedum
