#include "convert/preparation.h"

#include <algorithm>
#include <functional>

#include "convert/memory_needs.h"
#include "kernels/select.h"
#include "platform/memory_budget.h"

namespace sedum {
namespace {

// Whether any of its matrices is rough enough that an int8 cache may be chosen.
bool has_rough_weights(const GgufFile& file) {
  return std::ranges::any_of(file.tensors(), [](const auto& named) {
    const Tensor& tensor = named.second;
    return 8 * static_cast<double>(tensor.bytes()) <
           kMostBitsForInt8Cache * static_cast<double>(tensor.rows * tensor.columns);
  });
}

// `read` reads the text side. No stage is begun unless the ceiling has room for all of them.
Result<Prepared> prepare(ModelMetadata architecture, const ConvertOptions& options,
                         ConversionStages stages,
                         const std::function<Status(ModelMetadata&)>& read) {
  Prepared job{.model = std::move(architecture), .options = options};
  const ModelSpec& spec = job.model.spec;
  if (options.bits != 0 && (spec.audio || spec.embedding))
    return fail(ErrorKind::kUnsupported, "`bits` is supported only for chat models");
  job.recipe = options.quant.empty() ? &default_recipe(spec) : recipe_named(options.quant);
  SEDUM_ASSIGN(job.kernels, select_kernels());
  SEDUM_ASSIGN(job.pool, ThreadPool::create(options.threads));
  MemoryBudget& budget = MemoryBudget::shared();
  if (budget.ceiling() == 0) {
    SEDUM_TRY(read(job.model));
    return job;
  }

  if (options.cache == "int8") stages.calibration = Learning::kCaches;
  if (job.recipe->rounds()) stages.calibration = Learning::kEverything;
  stages.chooses_int8_weights = options.bits != 0;
  const Quantiser quantiser{*job.kernels, *job.pool};
  // The needs are known closely once the calibration text has been tokenized. A ceiling that has no
  // room even for that is told a bound that holds for any tokenizer.
  if (!budget.check(job.model.reading_bytes).ok()) {
    SEDUM_ASSIGN(const std::size_t bound, conversion_bytes(job.model, stages, quantiser));
    SEDUM_TRY(budget.check(std::max(bound, job.model.reading_bytes)));
  }
  SEDUM_TRY(read(job.model));
  SEDUM_ASSIGN(const std::size_t bytes, conversion_bytes(job.model, stages, quantiser));
  SEDUM_ASSIGN(job.room, Reservation::of(bytes));
  return job;
}

}  // namespace

Result<Prepared> prepare_folder(const std::string& folder, const ConvertOptions& options,
                                const Adapter* adapter) {
  SEDUM_ASSIGN(ModelMetadata model, read_architecture(folder, options.prompts));
  return prepare(std::move(model), options,
                 {.adapter_bytes = adapter == nullptr ? 0 : adapter->held_bytes()},
                 [&](ModelMetadata& to) { return read_tokenizer_and_settings(folder, to); });
}

Result<Prepared> prepare_gguf(const GgufFile& file, const ConvertOptions& options) {
  SEDUM_ASSIGN(ModelMetadata model, read_architecture(file));
  ConversionStages stages;
  if (options.quant == "original" && has_rough_weights(file))
    stages.calibration = Learning::kCaches;
  return prepare(std::move(model), options, stages,
                 [&](ModelMetadata& to) { return read_tokenizer_and_settings(file, to); });
}

}  // namespace sedum
