#include "server/model_routes.h"

#include <fmt/format.h>

#include "server/dialects/ollama.h"
#include "server/request_keys.h"

namespace sedum::server {
namespace {

constexpr std::size_t kMostPulls = 4;

std::string take_model_name(Json& body) {
  rename_key(body, "name", "model");
  const std::string name = take_text(body, "model");
  if (name.empty()) throw ApiError::must_be("model", "the name of a model");
  return name;
}

Json details_of(const ModelInfo& info) {
  const auto millions = static_cast<double>(info.parameters) / 1e6;
  return {{"parent_model", ""},
          {"format", "sedum"},
          {"family", info.family},
          {"families", Json::array({info.family})},
          {"parameter_size", millions < 1000 ? fmt::format("{:.0f}M", millions)
                                             : fmt::format("{:.1f}B", millions / 1000)},
          {"quantization_level", info.quant}};
}

// What the store calls a model that it or the catalogue knows, and its file if that is whole.
StoredModel find_known(const std::string& given) {
  std::string name = without_latest(given);
  bool is_known = false;
  for (const auto& entry : parse<std::vector<CatalogueEntry>>(describe_catalogue())) {
    if (entry.name != name && entry.repository != name) continue;
    name = entry.repository;
    is_known = true;
  }
  StoredModel found{.name = name};
  for (const auto& stored : parse<std::vector<StoredModel>>(Store().list())) {
    if (stored.name != name) continue;
    is_known = true;
    if (!found.complete || stored.is_default) found = stored;
  }
  if (is_known) return found;
  throw ApiError(404,
                 fmt::format("`{:.100}` is in neither the catalogue nor the store; `sedum models` "
                             "lists the catalogue, and `sedum pull` gets any other model",
                             given),
                 "model_not_found", "model");
}

Json progress_line(const ProgressReport& report) {
  const std::string_view status = report.stage == "download"    ? "downloading"
                                  : report.stage == "verify"    ? "verifying"
                                  : report.stage == "calibrate" ? "calibrating"
                                  : report.stage == "convert"   ? "converting"
                                                                : "waiting";
  Json line{{"status", status}};
  if (report.total == 0) return line;
  // Clients keep a bar for each digest.
  const std::string_view digest = report.stage == "download" ? report.item : status;
  line.update({{"digest", digest}, {"total", report.total}, {"completed", report.done}});
  return line;
}

// `tell` says whether the client is still there.
void download(Resources& resources, StoredModel model,
              const std::function<bool(const Json&)>& tell) {
  constexpr std::chrono::milliseconds kPeriod(100);
  Clock::time_point told;
  const auto progress = [&](const ProgressReport& report) {
    if (resources.slots.is_draining()) return false;
    const bool is_end = report.total > 0 && report.done == report.total;
    if (report.stage == "note" || (!is_end && Clock::now() - told < kPeriod)) return true;
    told = Clock::now();
    return tell(progress_line(report));
  };
  if (!model.complete) {
    const Store store({.transport = resources.options.transport});
    model.path =
        store.pull(model.name, {.threads = resources.options.model.threads, .progress = progress});
  }
  resources.registry.offer(model.name, model.path);
}

}  // namespace

Json list_models_as_ollama(const ModelRegistry& registry, bool only_open) {
  const auto catalogue = parse<std::vector<CatalogueEntry>>(describe_catalogue());
  Json models = Json::array();
  for (const ModelRegistry::ServedModel& served : registry.served_models()) {
    const std::optional<Clock::time_point> expiry = registry.expiry_of(served.id_when_open());
    if (!served.info || (only_open && !expiry)) continue;
    // Clients look in this list for the name that they pulled.
    const auto entry = std::ranges::find(catalogue, served.id, &CatalogueEntry::repository);
    const std::string& name = entry == catalogue.end() ? served.id : entry->name;
    const FileVersion file = FileVersion::at(served.path).value_or(FileVersion());
    models.push_back({{"name", name},
                      {"model", name},
                      {"modified_at", timestamp(registry.started())},
                      {"size", served.info->file_bytes},
                      {"digest", fmt::format("{:016x}{:016x}{:016x}{:016x}", file.modified,
                                             file.size, file.inode, file.device)},
                      {"details", details_of(*served.info)}});
    if (!only_open) continue;
    const auto left = std::chrono::duration_cast<std::chrono::seconds>(*expiry - Clock::now());
    models.back().update({{"expires_at", timestamp(std::time(nullptr) + left.count())},
                          {"size_vram", 0},
                          {"context_length", registry.context_of(*served.info)}});
  }
  return {{"models", std::move(models)}};
}

Json show_model(const ModelRegistry& registry, Json body) {
  const ModelRegistry::ServedModel served = registry.find(take_model_name(body), {});
  if (!served.info) {
    throw ApiError(503, fmt::format("the model `{}` cannot be opened", served.id),
                   "model_unavailable");
  }
  const ModelInfo& info = *served.info;
  Json capabilities = Json::array();
  if (info.task == Task::kEmbed) capabilities.push_back("embedding");
  if (info.task == Task::kChat) capabilities.push_back("completion");
  if (info.task == Task::kChat && info.has_chat_template) capabilities.push_back("tools");
  if (info.takes_images) capabilities.push_back("vision");
  if (info.takes_sound) capabilities.push_back("audio");
  Json facts{{"general.architecture", info.family},
             {"general.basename", served.id},
             {"general.parameter_count", info.parameters},
             {info.family + ".block_count", info.layers},
             {info.family + ".context_length", registry.context_of(info)}};
  if (info.dimensions) facts[info.family + ".embedding_length"] = *info.dimensions;
  std::string parameters;
  for (const auto& [name, value] : info.sampling)
    parameters += fmt::format("{} {:g}\n", name, value);
  return {{"modified_at", timestamp(registry.started())},
          {"modelfile", ""},
          {"template", ""},
          {"parameters", parameters},
          {"details", details_of(info)},
          {"model_info", std::move(facts)},
          {"capabilities", std::move(capabilities)}};
}

void pull_model(Resources& resources, Json body, const httplib::Request& request,
                httplib::Response& response) {
  const StoredModel model = find_known(take_model_name(body));
  const auto leave = [](std::atomic<std::size_t>* pulls) { --*pulls; };
  const bool has_room = ++resources.pulls <= kMostPulls;
  const std::shared_ptr<std::atomic<std::size_t>> counted(&resources.pulls, leave);
  if (!has_room)
    throw ApiError(429, fmt::format("{} models are being pulled; wait for one", kMostPulls));

  const Json success{{"status", "success"}};
  if (take(body, "stream") == false) {
    download(resources, model, [&](const Json&) { return !request.is_connection_closed(); });
    return response.set_content(dump(success), "application/json");
  }
  response.set_chunked_content_provider(
      "application/x-ndjson",
      [&resources, model, counted, success](std::size_t /*offset*/, httplib::DataSink& sink) {
        const auto tell = [&](const Json& json) {
          const std::string line = json_line(json);
          return sink.write(line.data(), line.size());
        };
        try {
          download(resources, model, tell);
          tell(success);
        } catch (const std::exception& exception) {
          tell(ollama_error(ApiError::from(exception)));
        }
        sink.done();
        return true;
      });
}

void remove_model(Resources& resources, Json body) {
  const std::string name = find_known(take_model_name(body)).name;
  const Store store;
  std::vector<std::string> ids;
  const auto served = resources.registry.served_models();
  bool is_stored = false;
  for (const auto& stored : parse<std::vector<StoredModel>>(store.list())) {
    if (stored.name != name) continue;
    is_stored = true;
    for (const ModelRegistry::ServedModel& each : served) {
      if (each.path == stored.path) ids.push_back(each.id);
    }
  }
  if (!is_stored)
    throw ApiError(404, fmt::format("`{}` is not in the store", name), "model_not_found", "model");
  // Windows would not remove a file that is open.
  for (const std::string& id : ids) resources.close_after(id, 0);
  store.remove(name);
  for (const std::string& id : ids) resources.registry.withdraw(id);
}

}  // namespace sedum::server
