#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cloud.h"
#include "commands.h"
#include "failure.h"
#include "loading.h"
#include "output.h"

namespace sedum::cli {
namespace {

std::array<int, 2> stop_pipe{};

// Only the first signal drains. The next ends the process.
void note_stop(int /*signal*/) {
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  close(stop_pipe[1]);
}

void listen_for_stop() {
  if (pipe(stop_pipe.data()) != 0) throw Failure("too many files are open");
  std::signal(SIGINT, note_stop);
  std::signal(SIGTERM, note_stop);
}

void wait_for_stop() {
  for (char unused = 0; read(stop_pipe[0], &unused, 1) != 0;) {
  }
}

// A file or folder goes by its own name, without the path to it.
std::string id_of(const std::string& name) {
  std::error_code code;
  if (!std::filesystem::exists(name, code)) return name;
  std::filesystem::path path = std::filesystem::absolute(name).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return std::filesystem::is_directory(path) ? path.filename() : path.stem();
}

std::vector<server::NamedModel> load_models(const ServeOptions& options) {
  std::vector<server::NamedModel> models;
  for (const std::string& name : options.names) {
    const std::string id = id_of(name);
    if (std::ranges::count(models, id, &server::NamedModel::id) > 0) {
      throw Failure("two models would both be called {}; rename one", id);
    }
    ModelChoice choice = options.model;
    choice.name = name;
    models.push_back({id, load_model(choice).model});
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
  set_memory_ceiling(options.model.memory);
  if (options.names.size() != 1 && !options.cloud.calibration_path.empty()) {
    throw UsageError("--calibration needs exactly one MODEL");
  }
  settings.router = make_router(options.cloud);
  settings.route = options.cloud.route;
  std::vector<server::NamedModel> models = load_models(options);
  for (const server::NamedModel& named : models) {
    // A model that cannot chat is only ever given raw prompts, which stay on the device.
    const bool chats = Json::parse(named.model.describe()).at("has_chat_template");
    if (settings.router && chats) prepare_router(*settings.router, named.model, options.cloud);
  }

  listen_for_stop();
  const server::Server server(settings, std::move(models));
  if (options.json) print_json({{"url", server.url()}});
  print_note(
      fmt::format("Listening at {0}, with the API under {0}/v1. Ctrl-C stops.\n", server.url()));
  wait_for_stop();
  print_note("Finishing the requests in progress. Ctrl-C again stops at once.\n");
}

}  // namespace sedum::cli
