#include "convert/convert.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/build.h"
#include "checkpoint/description.h"
#include "checkpoint/gguf_checkpoint.h"
#include "checkpoint/gguf_towers.h"
#include "convert/budget.h"
#include "convert/calibration.h"
#include "convert/divergence.h"
#include "convert/experts.h"
#include "convert/grid.h"
#include "convert/keep.h"
#include "convert/preparation.h"
#include "convert/quantiser.h"
#include "convert/smoothing.h"
#include "format/reader.h"
#include "media/log_mel.h"
#include "media/synthetic_speech.h"
#include "models/families.h"
#include "platform/folder.h"

namespace sedum {
namespace {

constexpr double kUsualCalibrationTokens = 512;

// Reports a job as the part of one stage that lies between two shares of it.
Progress part_of(const Progress& whole, double from, double to) {
  if (!whole) return {};
  return [=, &whole](std::string_view stage, std::string_view item, std::uint64_t done,
                     std::uint64_t total) {
    constexpr std::uint64_t kSteps = 10000;
    const double share =
        std::lerp(from, to, static_cast<double>(done) / static_cast<double>(total));
    return whole(stage, item, static_cast<std::uint64_t>(share * kSteps), kSteps);
  };
}

// Measures the model, and writes its file by a recipe.
class Conversion {
 public:
  Conversion(ModelMetadata& model, const Recipe& recipe, const SourceWeights& source,
             const Weights& weights, const Quantiser& quantiser, DirectionsFile& directions,
             const Progress& progress)
      : model_(model),
        recipe_(recipe),
        source_(source),
        weights_(weights),
        quantiser_(quantiser),
        directions_(directions),
        progress_(progress) {}

  // Also finds any weight that is not a number.
  Status measure_weights() {
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      const WeightSpec& weight_spec = spec().weights[id];
      std::vector<double>& squares = original_.column_squares.emplace_back(weight_spec.columns);
      quantiser_.add_column_squares(weights_.tensors[id], squares);
      if (!std::ranges::all_of(squares, [](double square) { return square < 1e60; })) {
        return fail(ErrorKind::kCorrupt, "tensor `{}` is damaged: it holds a NaN or an infinity",
                    weight_spec.name);
      }
      SEDUM_TRY(report(progress_, "verify", weight_spec.name, id + 1, spec().weights.size()));
    }
    return {};
  }

  Status decide(const ConvertOptions& options, const std::string& destination) {
    model_.settings.quant = recipe_.name;
    const bool measured = !spec().is_draft_head() &&
                          (recipe_.rounds() || needs_smoothing(options.cache) ||
                           (recipe_.keeps_blocks && stored_bits() < kMostBitsForInt8Cache));
    if (const auto& audio = spec().sound ? spec().sound : spec().audio; audio && kHasSpeech) {
      const std::size_t samples = calibration_samples(*audio);
      original_.frames = LogMel(*audio, quantiser_.kernels).of(synthetic_speech(samples));
    }
    const std::size_t tokens = sensitivity_tokens(recipe_, spec(), options);
    // The sensitivities take two passes over their text.
    const double share = 1 / (1 + static_cast<double>(2 * tokens) / kUsualCalibrationTokens);
    if (measured) {
      SEDUM_ASSIGN(calibration_,
                   calibrate(original_, quantiser_.kernels, quantiser_.pool,
                             recipe_.rounds() ? Learning::kEverything : Learning::kCaches,
                             part_of(progress_, 0, share)));
    }
    if (recipe_.rounds()) group_gathered_tables();
    if (recipe_.rounds())
      std::ranges::move(group_unmeasured(original_), std::back_inserter(calibration_.groups));
    if (recipe_.keeps_grids) find_grids();
    for (std::size_t index = 0; index < spec().kv_caches.size(); ++index) {
      const CachePrecision own =
          measured ? calibration_.caches[index].precision : recipe_.unmeasured_cache;
      model_.settings.caches.emplace_back(options.cache.empty() ? name_of(own) : options.cache);
    }
    if (tokens > 0)
      SEDUM_TRY(choose_by_sensitivity(options, tokens, destination, part_of(progress_, share, 1)));
    lay_out();
    return {};
  }

  Status write(const std::string& destination) const { return writer_.write(destination); }

  // Of all its parameters.
  double share_on_grid() const {
    double count = 0;
    for (const WeightId id : original_.on_grid)
      count += static_cast<double>(spec().weights[id].rows) *
               static_cast<double>(spec().weights[id].columns);
    return count / static_cast<double>(spec().parameters());
  }

  // For each weight that the decoder multiplies by.
  double stored_bits() const {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    for (const WeightSpec& weight_spec : spec().weights) {
      if (!weight_spec.multiplied || weight_spec.graph + 1 < spec().graphs.size()) continue;
      bytes += encoded_bytes(source_.at(weight_spec.name).stored_encoding(), weight_spec.rows,
                             weight_spec.columns);
      count += std::uint64_t{weight_spec.rows} * weight_spec.columns;
    }
    return 8 * static_cast<double>(bytes) / static_cast<double>(count);
  }

 private:
  using Produce = std::function<Status(const ModelWriter::Sink&)>;

  const ModelSpec& spec() const { return model_.spec; }

  void group_gathered_tables() {
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      const WeightSpec& weight_spec = spec().weights[id];
      if (weight_spec.is_vector() || weight_spec.multiplied) continue;
      const std::vector<double> even(weight_spec.columns, 1);
      calibration_.groups.push_back({{id},
                                     smoothing_scales(even, original_.column_squares[id],
                                                      padded_width(weight_spec.columns))});
    }
  }

  void find_grids() {
    std::set<WeightId>& found = original_.on_grid;
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      if (lies_on_grid(source_.at(spec().weights[id].name))) found.insert(id);
    }
    // The three matrices of an expert are rounded together, or not at all.
    for (const ExpertInputs& experts : calibration_.experts) {
      const auto matrices = experts.op.matrices();
      if (std::ranges::all_of(matrices, [&](WeightId id) { return found.contains(id); })) continue;
      for (const WeightId id : matrices) found.erase(id);
    }
  }

  Status choose_by_sensitivity(const ConvertOptions& options, std::size_t most_tokens,
                               const std::string& destination, const Progress& progress) {
    const std::span<const Token> text = model_.evaluation_tokens;
    SEDUM_ASSIGN(File scratch, create_scratch_file_beside(destination));
    SEDUM_ASSIGN(const Sensitivities sensitivities,
                 measure_sensitivities(original_, calibration_,
                                       text.first(std::min(text.size(), most_tokens)),
                                       std::move(scratch), quantiser_, progress));
    const Budget budget(spec(), sensitivities, original_.on_grid);
    if (options.bits != 0) SEDUM_TRY(spend(options.bits, budget));
    if (!options.cache.empty()) return {};
    for (const std::size_t cache :
         budget.narrow_caches([&](WeightId id) { return storage_of(id); }, calibration_.caches)) {
      model_.settings.caches[cache] = name_of(CachePrecision::kK8V4);
    }
    return {};
  }

  Status spend(double bits, const Budget& budget) {
    budgeted_ = budget.spend(0);
    lay_out();
    const double bytes_per_bit = static_cast<double>(spec().parameters()) / 8;
    const auto least = static_cast<double>(writer_.size_bound());
    if (bits * bytes_per_bit < least) {
      return fail(ErrorKind::kInvalidArgument,
                  "{} bits a weight are too few; this model needs {:.2f}", bits,
                  std::ceil(100 * least / bytes_per_bit) / 100);
    }
    budgeted_ = budget.spend(static_cast<std::uint64_t>(bits * bytes_per_bit - least));
    return {};
  }

  Storage storage_of(WeightId id) const {
    const auto found = budgeted_.find(id);
    return found == budgeted_.end() ? recipe_.storage_of(spec(), id) : found->second;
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
      writer_.add_vector(smoothing_name(spec().kv_caches[index]),
                         calibration_.caches[index].factors);
    }
    for (WeightId id = 0; id < spec().weights.size(); ++id) {
      if (spec().weights[id].is_vector() || !recipe_.rounds()) add_unchanged(id);
    }
    for (const Siblings& siblings : calibration_.groups) {
      writer_.add_vector(scales_name(siblings), siblings.smoothing);
      for (const WeightId id : siblings.weights)
        original_.on_grid.contains(id) ? add_grid(id) : add_encoded(id, siblings);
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
    const WeightSpec& weight_spec = spec().weights[id];
    const SourceWeight& weight = source_.at(weight_spec.name);
    const Encoding encoding = kept_encoding(weight, weight_spec, recipe_.keeps_blocks);
    add({.name = weight_spec.name, .encoding = encoding, .section = section_of(spec(), id)}, id,
        [=, this, &weight](const ModelWriter::Sink& sink) {
          return write_kept(weight, encoding, quantiser_.pool, sink);
        });
  }

  void add_grid(WeightId id) {
    const WeightSpec& weight_spec = spec().weights[id];
    const Encoding encoding = grid_encoding(weight_spec);
    add({.name = weight_spec.name, .encoding = encoding, .section = section_of(spec(), id)}, id,
        [=, this, &weight_spec](const ModelWriter::Sink& sink) {
          return write_grid(source_.at(weight_spec.name), encoding, quantiser_.pool, sink);
        });
  }

  Status encode(WeightId id, const Quantiser::Target& target, const ModelWriter::Sink& sink) const {
    for (const ExpertInputs& experts : calibration_.experts) {
      if (id == experts.op.up) return encode_ups(original_, experts, target, quantiser_, sink);
      if (id == experts.op.down)
        return encode_downs(original_, experts, target.encoding, quantiser_, sink);
    }
    return quantiser_.encode(weights_.tensors[id], target, sink);
  }

  std::string scales_name(const Siblings& siblings) const {
    return spec().weights[siblings.weights[0]].name + ":balance";
  }

  void add_encoded(WeightId id, const Siblings& siblings) {
    const Storage storage = storage_of(id);
    const Encoding encoding = storage.encoding;
    const auto encoder = [&](bool residual) {
      return [=, this, &siblings](const ModelWriter::Sink& sink) -> Status {
        SEDUM_ASSIGN(const InputDirections inputs, directions_.read(siblings.inputs));
        return encode(id, {encoding, siblings.smoothing, inputs, residual}, sink);
      };
    };
    ModelWriter::TensorEntry entry{.name = spec().weights[id].name,
                                   .encoding = encoding,
                                   .section = section_of(spec(), id),
                                   .hadamard_block = hadamard_block_for(siblings.smoothing.size()),
                                   .smoothing = scales_name(siblings)};
    if (storage.has_residual) {
      ModelWriter::TensorEntry plane = entry;
      plane.name = entry.residual = entry.name + ":residual";
      plane.encoding = Encoding::kInt4Rows;
      plane.section = Section::kGathered;
      add(std::move(plane), id, encoder(true));
    }
    add(std::move(entry), id, encoder(false));
  }

  ModelMetadata& model_;
  const Recipe& recipe_;
  const SourceWeights& source_;
  const Weights& weights_;
  const Quantiser& quantiser_;
  DirectionsFile& directions_;
  const Progress& progress_;
  Original original_{
      model_.spec, weights_,   {}, model_.calibration_tokens, model_.calibration_texts,
      {},          directions_};
  Calibration calibration_;
  Storages budgeted_;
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
                "the cache precision `{}` is unknown; choose k8v4, int8, int16 or f32",
                options.cache);
  }
  if (options.quant == "f32" && needs_smoothing(options.cache)) {
    return fail(ErrorKind::kInvalidArgument, "{} cache needs quantised weights",
                options.cache == "int8" ? "an int8" : "a k8v4");
  }
  return options;
}

Status convert_weights(Prepared& job, const Checkpoint& checkpoint, const Adapter* adapter,
                       const std::string& destination) {
  ModelMetadata& model = job.model;
  const ConvertOptions& options = job.options;
  if (!options.sampling.empty()) {
    SEDUM_ASSIGN(const Json sampling, parse_json(options.sampling));
    for (const auto& [key, value] : sampling.items())
      SEDUM_TRY(model.settings.sampling.set(key, value));
  }
  const SourceAccess access =
      job.room.size() == 0 && !kIsWeb ? SourceAccess::kMapped : SourceAccess::kRead;
  SEDUM_ASSIGN(const SourceWeights source,
               SourceWeights::make(model.spec, checkpoint, adapter, access));
  const std::vector precisions(model.spec.kv_caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights weights, bind_weights(model.spec, source, precisions));
  SEDUM_ASSIGN(File scratch, create_scratch_file_beside(destination));
  DirectionsFile directions(std::move(scratch));

  const Quantiser quantiser{*job.kernels, *job.pool};
  Conversion conversion(model, *job.recipe, source, weights, quantiser, directions,
                        options.progress);
  SEDUM_TRY(conversion.measure_weights());
  SEDUM_TRY(conversion.decide(options, destination));
  SEDUM_TRY(source.status());
  SEDUM_TRY(conversion.write(destination));

  // The file is in place, so it is too late for a note to cancel anything.
  if (const double share = conversion.share_on_grid(); share > 0 && options.progress) {
    options.progress("note",
                     formatted("{:.0f}% of the weights lie on a 4-bit grid, as quantisation-aware "
                               "training leaves them, and are stored as they are.",
                               100 * share),
                     0, 0);
  }
  const auto has_blocks = [&](const WeightSpec& weight_spec) {
    return info_of(source.at(weight_spec.name).stored_encoding()).blocks != nullptr;
  };
  if (!job.recipe->rounds() || !options.progress ||
      std::ranges::none_of(model.spec.weights, has_blocks))
    return {};
  SEDUM_ASSIGN(
      const std::optional<double> added,
      divergence_of_file(destination, model.spec, weights, model.evaluation_tokens, quantiser));
  options.progress(
      "note",
      formatted("Requantising {:.1f}-bit weights to {} adds {}to what the GGUF file had lost "
                "already. The original checkpoint would convert better.",
                conversion.stored_bits(), job.recipe->name,
                added ? formatted("about {:.2g} of KL divergence ", *added) : ""),
      0, 0);
  return {};
}

// A model is of use without its draft head, so one that is damaged is only noted.
Status convert_folder(const std::string& source, const std::string& destination,
                      const ConvertOptions& options, const Adapter* adapter) {
  Result<Safetensors> checkpoint = Safetensors::open(source);
  const auto attempt = [&]() -> Status {
    // What is wrong with a config says more than that the weights are missing, so it comes first.
    SEDUM_ASSIGN(Prepared job, prepare_folder(source, options, adapter,
                                              checkpoint.ok() ? &*checkpoint : nullptr));
    if (!checkpoint.ok()) return checkpoint.error();
    return convert_weights(job, *checkpoint, adapter, destination);
  };
  Status status = attempt();
  if (status.ok() || !checkpoint.ok() || status.error().kind != ErrorKind::kCorrupt ||
      !checkpoint->has_any_under(kDraftHeadPrefix)) {
    return status;
  }
  checkpoint->forget_all_under(kDraftHeadPrefix);
  SEDUM_TRY(attempt());
  if (options.progress)
    options.progress("note", formatted("Its draft head is left out: {}.", status.error().message),
                     0, 0);
  return {};
}

// A model is of use without its towers, so a companion that cannot be imported is only noted.
Status import_gguf(const std::string& source, const std::string& destination,
                   const ConvertOptions& options) {
  SEDUM_ASSIGN(const GgufFile file, GgufFile::open(source));
  const auto import_with = [&](const GgufFile* towers) -> Status {
    SEDUM_ASSIGN(Prepared job, prepare_gguf(file, options, towers));
    return convert_weights(job, GgufCheckpoint(file, job.model.spec, towers), nullptr, destination);
  };
  const auto note = [&](const std::string& text) {
    if (options.progress) options.progress("note", text, 0, 0);
    return Status();
  };

  std::string problem;
  std::multimap<Kinship, GgufFile> candidates;
  for (const std::string& path :
       kHasImages ? companions_beside(source) : std::vector<std::string>()) {
    Result<GgufFile> towers = GgufFile::open(path);
    if (!towers.ok()) {
      problem = towers.error().message;
    } else if (const Kinship kinship = kinship_of(*towers, file); kinship != Kinship::kUnrelated) {
      candidates.emplace(kinship, *std::move(towers));
    } else if (problem.empty()) {
      problem = formatted("{} is for another model or architecture", path);
    }
  }
  for (const auto& [kinship, towers] : candidates) {
    Status status = import_with(&towers);
    if (status.ok() && kinship == Kinship::kAlike)
      return note(formatted("The towers are from {}, which names a related model.", towers.path()));
    if (status.ok() || (status.error().kind != ErrorKind::kUnsupported &&
                        status.error().kind != ErrorKind::kCorrupt)) {
      return status;
    }
    problem = status.error().message;
  }
  SEDUM_TRY(import_with(nullptr));
  return problem.empty() ? Status() : note(formatted("The model takes text alone: {}.", problem));
}

}  // namespace

Result<std::string> canonical_quant(std::string_view quant, bool from_gguf) {
  if (quant.empty()) return from_gguf ? "original" : "";
  if (quant == "original" && !from_gguf) {
    return fail(ErrorKind::kInvalidArgument,
                "the precision `original` is for GGUF files; f32 keeps a checkpoint's values");
  }
  if (recipe_named(quant) != nullptr) return std::string(quant);
  return fail(ErrorKind::kInvalidArgument,
              "the precision `{}` is unknown; choose int3, int4, int5, int6, int8, f32 or original",
              quant);
}

Result<std::string> default_quant(const std::string& path) {
  if (path_status(path).kind == PathKind::kFolder) {
    SEDUM_ASSIGN(const ModelMetadata model, read_architecture(path));
    return std::string(default_recipe(model.spec).name);
  }
  SEDUM_ASSIGN(const std::string config, read_model_config(path));
  SEDUM_ASSIGN(const ModelSpec spec, build_model_spec(config));
  return std::string(default_recipe(spec).name);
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
  if (from_gguf) return import_gguf(source, destination, wanted);

  std::optional<Adapter> adapter;
  if (!wanted.lora.empty()) {
    SEDUM_ASSIGN(adapter, Adapter::open(wanted.lora));
  }
  return convert_folder(source, destination, wanted, adapter ? &*adapter : nullptr);
}

}  // namespace sedum
