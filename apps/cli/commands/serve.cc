#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "commands.h"
#include "common/memory_ceiling.h"
#include "common/system.h"
#include "interrupts.h"
#include "loading.h"
#include "network.h"
#include "output.h"
#include "server/model_file.h"

namespace sedum::cli {
namespace {

// Once glibc has freed a large block, it keeps up to 64 MiB of freed memory for each thread.
// Setting its thresholds stops that, so a large request's memory goes back to the system. Under a
// memory ceiling the library sets lower ones itself, at some cost in page faults.
void return_large_blocks_when_freed() {
#ifdef __GLIBC__
  constexpr int kLargeBlockBytes = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
  mallopt(M_TRIM_THRESHOLD, kLargeBlockBytes);
#endif
}

// A file or folder goes by its own name, without the path to it.
std::string id_of(const std::string& name) {
  if (name.find("://") != std::string::npos)
    return std::filesystem::path(without_query(name)).stem().string();
  std::error_code code;
  if (!std::filesystem::exists(native_path(name), code)) return name;
  std::filesystem::path path = std::filesystem::absolute(name).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return (std::filesystem::is_directory(native_path(name)) ? path.filename() : path.stem())
      .string();
}

std::vector<server::NamedAdapter> name_adapters(const ServeOptions& options) {
  std::vector<server::NamedAdapter> adapters;
  for (const std::string& folder : options.adapter_folders) {
    if (options.names.size() != 1) throw UsageError("--lora needs exactly one MODEL");
    server::NamedAdapter adapter{id_of(folder), folder, id_of(options.names[0])};
    if (adapter.id == adapter.model || std::ranges::count(options.server.aliases, adapter.id) > 0 ||
        std::ranges::count(adapters, adapter.id, &server::NamedAdapter::id) > 0) {
      throw Failure("two models would both be called {}; rename one", adapter.id);
    }
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

// A file that will not do is better refused now than at the first request. If there is none, the
// fitting is cancelled, and left until the server listens.
void check_calibration(const Router& router, const Model& model, const ServeOptions& options) {
  try {
    router.prepare_with(model, {.calibration = options.cloud.calibration_path,
                                .progress = [](const auto&) { return false; },
                                .fits_in_background = false});
  } catch (const Exception& error) {
    if (error.kind() != SEDUM_ERROR_CANCELLED) throw;
  }
}

server::NamedModel load_named(const std::string& name, const ServeOptions& options,
                              const std::optional<Router>& router) {
  ModelChoice choice = options.model;
  choice.name = name;
  const LoadedModel loaded = load_with_draft(choice, options.server.context);
  if (loaded.info.task == Task::kDraft)
    throw Failure("{} is a draft head; give it as --draft, beside its model", without_query(name));
  for (const std::string& folder : options.adapter_folders)
    loaded.model.add_adapter(id_of(folder), folder);
  if (router && loaded.info.has_chat_template) check_calibration(*router, loaded.model, options);
  return {id_of(name), loaded.path, loaded.model.describe(), loaded.model, loaded.draft_path};
}

// Each must fit the memory ceiling, but they need not all fit at once.
std::vector<server::NamedModel> load_models(const ServeOptions& options,
                                            const std::optional<Router>& router) {
  std::vector<server::NamedModel> models;
  for (const std::string& name : options.names) {
    const std::string id = id_of(name);
    if (std::ranges::count(models, id, &server::NamedModel::id) > 0) {
      throw Failure("two models would both be called {}; rename one", id);
    }
    try {
      models.push_back(load_named(name, options, router));
    } catch (const Exception& error) {
      if (error.kind() != SEDUM_ERROR_OUT_OF_MEMORY || models.empty()) throw;
      for (server::NamedModel& earlier : models) earlier.model.reset();
      models.push_back(load_named(name, options, router));
    }
  }
  return models;
}

}  // namespace

void serve(const ServeOptions& options) {
  server::Options settings = options.server;
  settings.model = {.backend = options.model.backend, .threads = options.model.threads};
  if (const char* key = std::getenv("SEDUM_API_KEY"); key != nullptr && settings.api_key.empty()) {
    settings.api_key = key;
  }
  if (settings.api_key.empty() && !server::is_loopback(settings.host)) {
    throw Failure("others could reach {}; set SEDUM_API_KEY, or give --api-key", settings.host);
  }
  if (options.names.empty() && !options.model.quant.empty()) {
    throw UsageError("--quant needs a MODEL; without one, the store is served as it is");
  }
  if (options.model.memory == 0) return_large_blocks_when_freed();
  settings.reserved_bytes = reserve_for_cloud(options.cloud);
  set_memory_ceiling(options.model.memory);
  settings.memory_ceiling = options.model.memory;
  if (options.names.size() != 1 && !options.cloud.calibration_path.empty()) {
    throw UsageError("--calibration needs exactly one MODEL");
  }
  if (options.names.size() != 1 && options.model.draft)
    throw UsageError("--draft needs exactly one MODEL");
  settings.adapters = name_adapters(options);
  settings.router = make_router(options.cloud);
  settings.has_cloud = !options.cloud.url.empty();
  settings.fits_in_background = !options.cloud.no_background_fit;
  settings.transport = network_transport();
  settings.route = options.cloud.route;
  settings.calibration_path = options.cloud.calibration_path;
  std::vector<server::NamedModel> models;
  try {
    models = load_models(options, settings.router);
  } catch (const Exception& error) {
    // Connections get a 32nd of the ceiling. The server's code and a short request need some too.
    throw with_later_need(error, error.needed_ceiling() / 31 + 4 * kMebibyte);
  }

  listen_for_signals();
  server::ModelFile::survive_bus_errors();
  server::Server server(settings, std::move(models));
  if (options.json) print_json({{"url", server.url()}});
  print_note(
      fmt::format("Listening at {0}, with the API under {0}/v1. Ctrl-C stops.\n", server.url()));
  while (wait_for_signal() == ServerSignal::kModelIsBeingWritten) server.close_changed_models();
  print_note("Finishing the requests in progress. Ctrl-C again stops at once.\n");
}

}  // namespace sedum::cli
