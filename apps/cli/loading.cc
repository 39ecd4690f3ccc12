#include "loading.h"

#include <chrono>

#include "common/memory_ceiling.h"
#include "network.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {

void with_progress(const ModelChoice& choice,
                   const std::function<void(const ConvertOptions&)>& job) {
  const auto with_options = [&](const ProgressCallback& progress) {
    job({.quant = choice.quant,
         .threads = choice.threads,
         .progress = progress,
         .bits = choice.bits.value_or(0),
         .cache = choice.cache,
         .lora = choice.lora});
  };
  with_progress(with_options, "interrupted; a download will resume where it stopped");
}

std::string locate_model(const ModelChoice& choice) {
  set_memory_ceiling(choice.memory);
  // The store would mistake the ceiling's refusal of libcurl for a network fault, and retry.
  std::uint64_t needed_to_download = 0;
  const Store store({.transport = [&needed_to_download, perform = network_transport()](
                                      const HttpRequest& request, HttpResponse& response) {
    try {
      perform(request, response);
    } catch (const Exception& error) {
      needed_to_download = error.needed_ceiling();
      throw;
    }
  }});
  std::string path;
  with_progress(choice, [&](const ConvertOptions& given) {
    ConvertOptions options = given;
    options.progress = [&](const ProgressReport& report) {
      if (needed_to_download == 0) return given.progress(report);
      // What converting needs depends on the model's shape, which is still to be downloaded.
      throw Failure(
          "a memory ceiling of {} MiB is too low to look up {}; that needs {} MiB, and converting "
          "it will say if it needs more",
          choice.memory / kMebibyte, without_query(choice.name), needed_to_download / kMebibyte);
    };
    path = store.pull(choice.name, options);
  });
  return path;
}

LoadedModel load_model(const ModelChoice& choice, Checking checking) {
  LoadedModel loaded = open_model(choice, locate_model(choice), checking);
  if (!choice.quant.empty() && choice.quant != loaded.info.quant) {
    throw Failure("{} is {}, not {}; leave out --quant, or convert its checkpoint again",
                  without_query(choice.name), loaded.info.quant, choice.quant);
  }
  return loaded;
}

LoadedModel load_with_draft(const ModelChoice& choice, std::size_t context) {
  if (!choice.draft) return load_model(choice);
  const ModelChoice draft{
      .name = *choice.draft, .backend = "cpu", .threads = choice.threads, .memory = choice.memory};
  // It is converted before either is opened, which leaves a conversion all of the ceiling.
  const std::string path = locate_model(draft);
  LoadedModel loaded = load_model(choice);
  if (add_draft_if_it_fits(loaded.model, std::min(context, loaded.info.context_length),
                           [&] { return open_model(draft, path).model; })) {
    loaded.draft_path = path;
  } else {
    print_failure(
        "running without the draft, since it would take room from the context; "
        "raise --memory, or lower --context");
  }
  return loaded;
}

void refresh(LoadedModel& loaded) {
  const bool was_known = loaded.info.fell_back;
  loaded.info = parse<WithJson<ModelInfo>>(loaded.model.describe());
  if (loaded.info.fell_back && !was_known)
    print_failure("running on the CPU, since " + loaded.info.backend_reason);
}

void add_process_figures(const LoadedModel& loaded, Json& result) {
  result["timings"]["load_ms"] = loaded.load_ms;
  result["memory"] = parse<DeviceInfo>(describe_device()).memory.json;
  if (loaded.info.experts) result["experts"] = loaded.info.json["experts"];
}

LoadedModel open_model(const ModelChoice& choice, const std::string& path, Checking checking) {
  set_memory_ceiling(choice.memory);
  try {
    const auto start = std::chrono::steady_clock::now();
    const Model model(path, {.backend = choice.backend, .threads = choice.threads});
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (checking == Checking::kEverything) model.verify();
    LoadedModel loaded{model, path, {}, took.count()};
    refresh(loaded);
    return loaded;
  } catch (const Exception& error) {
    const bool is_stored = path != choice.name;
    if (!is_stored || error.kind() != SEDUM_ERROR_CORRUPT) throw;
    throw Failure("{} (run `sedum rm {}` first)", error.what(), choice.name);
  }
}

Model open_to_measure(const ModelChoice& choice) {
  const std::string path = locate_model(choice);
  set_memory_ceiling(0);
  return Model(path, {.backend = "cpu", .threads = choice.threads});
}

}  // namespace sedum::cli
