#include "convert/preparation.h"

#include <algorithm>
#include <functional>

#include "backends/cpu/cpu_backend.h"
#include "base/build.h"
#include "checkpoint/source_weights.h"
#include "convert/calibration.h"
#include "convert/keep.h"
#include "convert/sensitivity.h"
#include "kernels/select.h"
#include "platform/memory_budget.h"

namespace sedum {
namespace {

struct ConversionStages {
  std::optional<Learning> calibration;
  std::size_t sensitivity_tokens = 0;
  std::size_t adapter_bytes = 0;
};

// For the records of a weight: in the checkpoint's header, the graph, the plans and the directory.
constexpr std::size_t kRecordBytes = 3 << 10;

// The weights as the converter's back ends will see them, with no values.
Weights shapes_of(const ModelSpec& spec) {
  Weights weights{.kv_caches = std::vector<KvCacheFormat>(spec.kv_caches.size())};
  for (const WeightSpec& weight_spec : spec.weights) {
    weights.tensors.push_back(
        {SourceWeight::is_held(weight_spec) ? Encoding::kF32 : Encoding::kComputed,
         weight_spec.rows, weight_spec.columns});
  }
  return weights;
}

// Until they have been tokenized, an embedding model's texts are taken to be as long as they can
// be.
std::vector<Sequence> texts_of(const ModelMetadata& model) {
  if (!kHasEmbeddings || !model.spec.embedding || !model.calibration_texts.empty())
    return model.calibration_texts;
  std::vector<Sequence> texts;
  for (std::size_t first = 0, end = most_calibration_tokens(); first < end;) {
    texts.push_back({first, std::min(first + model.spec.context_length, end)});
    first = texts.back().end;
  }
  return texts;
}

// With the first block of a conversation, and a row of logits for each draft token and the sampler.
Result<std::uint64_t> opening_bytes(const ModelSpec& spec, const Weights& weights,
                                    const Quantiser& tools) {
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, weights, tools.kernels, tools.pool));
  const Costs costs = backend->costs();
  const std::size_t logits =
      spec.embedding ? 0 : (kMaxGemvRows + 2) * spec.vocabulary_size * sizeof(float);
  return costs.scratch_bytes + costs.fixed_state_bytes + kBlockPositions * costs.state_bytes +
         logits + spec.transcription_bytes();
}

// How much memory a conversion takes under a ceiling, told from the model's shape alone. So it can
// be refused before its weights are downloaded, with a least ceiling that serves all of its stages.
// No matrix is resident then: what counts is each stage's scratch, and what stages hand on.
//
// This is the most that is held at once after the text side has been read, or that opening the
// result takes if that is more. It is an upper bound whether or not the text side has been read
// yet.
Result<std::uint64_t> conversion_bytes(const ModelMetadata& model, const ConversionStages& stages,
                                       const Quantiser& quantiser) {
  const ModelSpec& spec = model.spec;
  const Weights weights = shapes_of(spec);
  const bool rounds = stages.calibration == Learning::kEverything;

  const bool is_read = !model.tokenizer_tables.empty();
  const std::size_t tables = is_read ? model.tokenizer_tables.size() : model.table_bytes;
  const std::size_t tokens = is_read ? model.calibration_tokens.size() : spec.context_length;

  std::uint64_t lasting = tables + stages.adapter_bytes;
  std::size_t one_weight = 0;
  for (const WeightSpec& weight_spec : spec.weights) {
    // Its columns' sums of squares, and smoothing scales and the writer's copy of them.
    lasting +=
        kRecordBytes + padded_width(weight_spec.columns) * (sizeof(double) + 2 * sizeof(float));
    // Each expert has records too, and smoothing scales of its own.
    lasting += std::uint64_t{weight_spec.origin.experts} *
               (kRecordBytes / 4 + padded_width(weight_spec.columns) * sizeof(float));
    const std::size_t whole = encoded_bytes(Encoding::kF32, weight_spec.rows, weight_spec.columns);
    if (SourceWeight::is_held(weight_spec)) lasting += whole;
    const std::size_t kept_rows = weight_spec.is_vector() || !rounds ? kKeptBatchRows : 0;
    one_weight = std::max({one_weight, SourceWeight::is_held(weight_spec) ? whole : 0,
                           std::min(whole, kept_rows * weight_spec.columns * sizeof(float)) +
                               quantiser.working_bytes(weight_spec.rows, weight_spec.columns)});
  }
  // The sound, and its samples and frames in each form that they pass through.
  if (const auto& audio = spec.sound ? spec.sound : spec.audio)
    lasting += 4 * calibration_samples(*audio) * sizeof(float);

  // The writer has its own copy of the tables.
  std::size_t stage = tables + ModelWriter::kBufferBytes + one_weight;
  if (stages.calibration) {
    SEDUM_ASSIGN(const std::size_t bytes,
                 calibration_bytes(spec, weights, tokens, texts_of(model), quantiser.kernels,
                                   quantiser.pool, *stages.calibration));
    stage = std::max(stage, bytes);
  }
  if (stages.sensitivity_tokens > 0) {
    SEDUM_ASSIGN(const std::size_t bytes,
                 sensitivity_bytes(spec, weights, stages.sensitivity_tokens, quantiser));
    stage = std::max(stage, tables + bytes);
  }
  SEDUM_ASSIGN(const std::uint64_t opening, opening_bytes(spec, weights, quantiser));
  return lasting + std::max<std::uint64_t>(stage, opening);
}

// Whether any of its matrices is rough enough that an int8 cache may be chosen.
bool has_rough_weights(const GgufFile& file) {
  return std::ranges::any_of(file.tensors(), [](const auto& named) {
    const Tensor& tensor = named.second;
    return 8 * static_cast<double>(tensor.bytes()) <
           kMostBitsForInt8Cache * static_cast<double>(std::uint64_t{tensor.rows} * tensor.columns);
  });
}

// `read` reads the text side. No stage is begun unless the ceiling has room for all of them.
Result<Prepared> prepare(ModelMetadata architecture, const ConvertOptions& options,
                         ConversionStages stages,
                         const std::function<Status(ModelMetadata&)>& read) {
  Prepared job{.model = std::move(architecture), .options = options};
  const ModelSpec& spec = job.model.spec;
  if (options.bits != 0 && spec.task() != "chat")
    return fail(ErrorKind::kUnsupported, "`bits` is supported only for chat models");
  if (!options.cache.empty() && spec.is_draft_head())
    return fail(ErrorKind::kInvalidArgument, "a draft head has no cache; leave out `cache`");
  job.recipe = options.quant.empty() ? &default_recipe(spec) : recipe_named(options.quant);
  SEDUM_ASSIGN(job.kernels, select_kernels());
  SEDUM_ASSIGN(job.pool, ThreadPool::create(options.threads));
  MemoryBudget& budget = MemoryBudget::shared();
  if (budget.ceiling() == 0) {
    SEDUM_TRY(read(job.model));
    return job;
  }

  if (needs_smoothing(options.cache)) stages.calibration = Learning::kCaches;
  if (job.recipe->rounds()) stages.calibration = Learning::kEverything;
  stages.sensitivity_tokens = sensitivity_tokens(*job.recipe, spec, options);
  const Quantiser quantiser{*job.kernels, *job.pool};
  // The needs are known closely once the calibration text has been tokenized. A ceiling that has no
  // room even for that is told a bound that holds for any tokenizer.
  if (!budget.check(job.model.reading_bytes).ok()) {
    SEDUM_ASSIGN(const std::uint64_t bound, conversion_bytes(job.model, stages, quantiser));
    SEDUM_TRY(budget.check(std::max<std::uint64_t>(bound, job.model.reading_bytes)));
  }
  SEDUM_TRY(read(job.model));
  SEDUM_ASSIGN(const std::uint64_t bytes, conversion_bytes(job.model, stages, quantiser));
  SEDUM_ASSIGN(job.room, Reservation::of(bytes));
  return job;
}

}  // namespace

bool needs_smoothing(std::string_view cache) {
  const Result<CachePrecision> precision = cache_precision_named(cache);
  return precision.ok() && encoding_of(*precision).uses_hadamard;
}

// Choosing caches alone is part of every first run, and takes the quicker measurement.
std::size_t sensitivity_tokens(const Recipe& recipe, const ModelSpec& spec,
                               const ConvertOptions& options) {
  constexpr std::size_t kForBudget = 384;
  constexpr std::size_t kForCaches = 128;
  if (!recipe.measures_sensitivity(spec)) return 0;
  return std::min(spec.context_length, options.bits != 0       ? kForBudget
                                       : options.cache.empty() ? kForCaches
                                                               : 0);
}

Result<Prepared> prepare_folder(const std::string& folder, const ConvertOptions& options,
                                const Adapter* adapter, const Safetensors* weights) {
  SEDUM_ASSIGN(ModelMetadata model, read_architecture(folder, options.prompts, weights));
  return prepare(std::move(model), options,
                 {.adapter_bytes = adapter == nullptr ? 0 : adapter->held_bytes()},
                 [&](ModelMetadata& to) { return read_tokenizer_and_settings(folder, to); });
}

Result<Prepared> prepare_gguf(const GgufFile& file, const ConvertOptions& options,
                              const GgufFile* towers) {
  SEDUM_ASSIGN(ModelMetadata model, read_architecture(file, towers));
  ConversionStages stages;
  if (options.quant == "original" && has_rough_weights(file))
    stages.calibration = Learning::kCaches;
  return prepare(std::move(model), options, stages,
                 [&](ModelMetadata& to) { return read_tokenizer_and_settings(file, to); });
}

}  // namespace sedum
