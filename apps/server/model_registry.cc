#include "server/model_registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/memory_ceiling.h"

namespace sedum::server {
namespace {

// So that a program that was written for a cloud needs only another URL. None for any other name.
std::optional<Task> task_of_cloud_name(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name == "whisper-1" || (name.starts_with("gpt-") && (has("transcribe") || has("whisper"))))
    return Task::kSpeech;
  if (name.starts_with("text-embedding-")) return Task::kEmbed;
  const bool is_o_series = name.size() >= 2 && name[0] == 'o' && name[1] >= '1' && name[1] <= '9';
  if (is_o_series || name.starts_with("gpt-") || name.starts_with("chatgpt-") ||
      name.starts_with("claude-"))
    return Task::kChat;
  return std::nullopt;
}

// A file that cannot be opened is offered for chat, so that a request for it is told why.
Named<Task> task_of(const std::shared_ptr<const ModelInfo>& info) {
  return info ? info->task : Named<Task>{Task::kChat, "chat"};
}

// A model that cannot chat is only ever given raw prompts, which stay on the device.
void set_up_router(OpenModel& opened, const Options& options) {
  if (options.router && opened.info.has_chat_template)
    opened.router_setup = std::make_unique<RouterSetup>(options, opened.model);
}

}  // namespace

std::string without_latest(const std::string& name) {
  constexpr std::string_view kTag = ":latest";
  return name.ends_with(kTag) ? name.substr(0, name.size() - kTag.size()) : name;
}

OpenModel::OpenModel(NamedModel named, const ModelOptions& options)
    : id(std::move(named.id)),
      file(named.path),
      model(named.model ? *std::move(named.model) : Model(named.path, options)),
      info(parse<ModelInfo>(model.describe())) {}

void OpenModel::check_unchanged() const {
  if (!file.has_changed()) return;
  throw ApiError(503,
                 fmt::format("the file of the model `{}` was changed while it was in use; ask "
                             "again, and it will be opened afresh",
                             id),
                 "model_changed");
}

Capabilities Capabilities::of(const ModelInfo& model) {
  return {.task = model.task.value,
          .takes_messages = model.has_chat_template,
          .takes_images = model.takes_images,
          .takes_sound = model.takes_sound,
          .translates = model.family == "whisper"};
}

bool Capabilities::covers(const Capabilities& needs) const {
  return task == needs.task && (takes_messages || !needs.takes_messages) &&
         (takes_images || !needs.takes_images) && (takes_sound || !needs.takes_sound) &&
         (translates || !needs.translates);
}

ModelRegistry::ModelRegistry(const Options& options, std::vector<NamedModel> models)
    : options_(options), serves_store_(models.empty()) {
  for (NamedModel& named : models) {
    const ServedModel served = named_.emplace_back(ServedModel{named.id, named.path});
    known_[served.path] = {FileVersion::at(served.path).value_or(FileVersion()),
                           std::make_shared<ModelInfo>(parse<ModelInfo>(named.description))};
    if (!named.draft_path.empty()) draft_paths_[named.id] = named.draft_path;
    if (!named.model) continue;
    const auto opened = std::make_shared<OpenModel>(std::move(named), options_.model);
    set_up_router(*opened, options_);
    open_[served.id] = {opened, Clock::now()};
  }
  // Learning what a model can do takes memory, which is sure to be free only now.
  if (serves_store_ && options_.memory_ceiling != 0) served_models();
}

// Opening reads only the header. If it fails, the request that needs the model will say why.
std::shared_ptr<const ModelInfo> ModelRegistry::info_at(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  auto& [version, info] = known_[path];
  if (info && FileVersion::at(path) == version) return info;
  try {
    const OpenModel opened({.path = path}, {.backend = "cpu", .threads = 1});
    info = std::make_shared<ModelInfo>(opened.info);
    version = opened.file.version();
    return info;
  } catch (const Exception&) {
    return info;
  }
}

// The store is read each time, so that a model that is pulled meanwhile is offered too.
std::vector<ModelRegistry::ServedModel> ModelRegistry::served_models() const {
  std::unique_lock lock(mutex_);
  std::vector<ServedModel> served_models = named_;
  lock.unlock();
  for (const auto& stored :
       parse<std::vector<StoredModel>>(serves_store_ ? Store().list() : "[]")) {
    if (!stored.complete) continue;
    const ServedModel served{stored.name, stored.path};
    const auto same = std::ranges::find(served_models, served.id, &ServedModel::id);
    if (same == served_models.end()) {
      served_models.push_back(served);
    } else if (stored.is_default) {
      *same = served;
    }
  }
  for (ServedModel& served : served_models) served.info = info_at(served.path);
  std::erase_if(served_models,
                [](const ServedModel& served) { return task_of(served.info) == Task::kDraft; });
  for (const NamedAdapter& adapter : options_.adapters) {
    const auto base = std::ranges::find(served_models, adapter.model, &ServedModel::id);
    if (base != served_models.end())
      served_models.push_back({adapter.id, base->path, base->info, adapter.model});
  }
  return served_models;
}

std::vector<ModelInfo> ModelRegistry::models_for(Task task) const {
  std::vector<ModelInfo> models;
  for (const ServedModel& served : served_models()) {
    if (served.base.empty() && served.info && served.info->task == task)
      models.push_back(*served.info);
  }
  return models;
}

ModelRegistry::ServedModel ModelRegistry::find(const std::string& given,
                                               const Capabilities& needs) const {
  const std::vector<ServedModel> all = served_models();
  const bool is_exact = std::ranges::count(all, given, &ServedModel::id) > 0 ||
                        std::ranges::count(options_.aliases, given) > 0;
  const std::string name = is_exact ? given : without_latest(given);
  if (const auto found = std::ranges::find(all, name, &ServedModel::id); found != all.end())
    return *found;
  const bool is_alias = std::ranges::count(options_.aliases, name) > 0;
  const bool means_first =
      is_alias || name.empty() || name == "default" || task_of_cloud_name(name).has_value();
  const Task task = needs.task;
  auto first = std::ranges::find_if(all, [&](const ServedModel& served) {
    return served.info && Capabilities::of(*served.info).covers(needs);
  });
  // If none can take the request, the first for its task says why not.
  if (first == all.end() || is_alias) {
    first = std::ranges::find_if(
        all, [&](const ServedModel& served) { return task_of(served.info) == task; });
  }
  if (means_first && first != all.end()) return *first;
  if (means_first && !all.empty()) {
    throw ApiError(
        404,
        fmt::format("no {} model is served; see `sedum models`", task == Task::kEmbed ? "embedding"
                                                                 : task == Task::kSpeech ? "speech"
                                                                                         : "chat"),
        "model_not_found", "model");
  }
  for (const auto& entry : parse<std::vector<CatalogueEntry>>(describe_catalogue())) {
    if (entry.name != name && entry.repository != name) continue;
    for (const ServedModel& served : all) {
      if (entry.name == served.id || entry.repository == served.id) return served;
    }
  }

  std::string known;
  for (const ServedModel& served : all) known += (known.empty() ? "" : ", ") + served.id;
  throw ApiError(404,
                 fmt::format("the model `{:.100}` is not served; {}", name,
                             all.empty() ? "add one with `sedum pull`" : "choose from " + known),
                 "model_not_found", "model");
}

std::shared_ptr<const OpenModel> ModelRegistry::use_if_open(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(id);
  if (found == open_.end()) return nullptr;
  found->second.last_used = Clock::now();
  found->second.expiry = Clock::time_point::max();
  return found->second.model;
}

std::shared_ptr<const OpenModel> ModelRegistry::open_file(const ServedModel& served) {
  try {
    // Pulling a file verifies it, if it has changed since it last passed.
    const std::string path = Store().pull(served.path);
    const auto opened = std::make_shared<OpenModel>(NamedModel{served.id, path}, options_.model);
    for (const NamedAdapter& adapter : options_.adapters) {
      if (adapter.model == served.id) opened->model.add_adapter(adapter.id, adapter.folder);
    }
    if (const auto draft = draft_paths_.find(served.id); draft != draft_paths_.end()) {
      add_draft_if_it_fits(opened->model, std::min(options_.context, opened->info.context_length),
                           [&] {
                             return Model(Store().pull(draft->second),
                                          {.backend = "cpu", .threads = options_.model.threads});
                           });
    }
    set_up_router(*opened, options_);
    return opened;
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) throw;
    // The file may be in the middle of being copied, and in any case the client is not at fault.
    throw ApiError(503, fmt::format("the model `{}` cannot be opened: {}", served.id, error.what()),
                   "model_unavailable");
  }
}

std::shared_ptr<const OpenModel> ModelRegistry::open(const std::string& name,
                                                     const Capabilities& needs) {
  ServedModel served = find(name, needs);
  served.id = served.id_when_open();
  if (auto known = use_if_open(served.id)) return known;
  // Verifying a file takes a while, which must not hold up the models that are open.
  const std::lock_guard one_at_a_time(opening_);
  if (auto known = use_if_open(served.id)) return known;
  std::shared_ptr<const OpenModel> opened = open_file(served);
  const std::lock_guard lock(mutex_);
  opened->check_unchanged();
  open_[served.id] = {opened, Clock::now()};
  return opened;
}

std::size_t ModelRegistry::open_count() const {
  const std::lock_guard lock(mutex_);
  return open_.size();
}

bool ModelRegistry::close_unused(Clock::time_point limit) {
  const std::lock_guard lock(mutex_);
  auto oldest = open_.end();
  for (auto each = open_.begin(); each != open_.end(); ++each) {
    if (each->second.model.use_count() > 1 || each->second.last_used >= limit) continue;
    oldest = each;
    limit = each->second.last_used;
  }
  if (oldest == open_.end()) return false;
  open_.erase(oldest);
  return true;
}

void ModelRegistry::forget_outdated() {
  const std::lock_guard lock(mutex_);
  std::erase_if(open_, [](const auto& each) { return each.second.model->file.is_outdated(); });
}

void ModelRegistry::offer(const std::string& id, const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto is_same = [&](const ServedModel& each) { return each.id == id || each.path == path; };
  if (!serves_store_ && std::ranges::none_of(named_, is_same)) named_.push_back({id, path});
}

void ModelRegistry::withdraw(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(named_, [&](const ServedModel& each) { return each.id == id; });
}

void ModelRegistry::set_expiry(const std::string& id, Clock::time_point expiry) {
  const std::lock_guard lock(mutex_);
  if (const auto found = open_.find(id); found != open_.end()) found->second.expiry = expiry;
}

std::optional<Clock::time_point> ModelRegistry::expiry_of(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(id);
  return found == open_.end() ? std::nullopt : std::optional(found->second.expiry);
}

void ModelRegistry::close_expired() {
  const std::lock_guard lock(mutex_);
  std::erase_if(open_, [](const auto& each) {
    return each.second.expiry <= Clock::now() && each.second.model.use_count() == 1;
  });
}

std::size_t ModelRegistry::context_of(const ModelInfo& model) const {
  const bool is_set = options_.context != 0 && model.task == Task::kChat;
  return is_set ? std::min(options_.context, model.context_length) : model.context_length;
}

Json ModelRegistry::entry_for(const ServedModel& served) const {
  return {{"id", served.id}, {"object", "model"}, {"created", started_}, {"owned_by", "sedum"}};
}

Json ModelRegistry::list() const {
  Json data = Json::array();
  for (const ServedModel& served : served_models()) data.push_back(entry_for(served));
  return {{"object", "list"}, {"data", std::move(data)}};
}

Json ModelRegistry::describe(const std::string& name) const {
  return entry_for(find(name, {.task = task_of_cloud_name(name).value_or(Task::kChat)}));
}

Json ModelRegistry::dashboard() const {
  Json models = Json::array();
  for (const ServedModel& served : served_models()) {
    // Under the lock, since a model that is held cannot be closed for a request that needs room.
    const std::lock_guard lock(mutex_);
    const auto opened = open_.find(served.id_when_open());
    models.push_back({{"id", served.id},
                      {"task", task_of(served.info).name},
                      {"takes_images", served.info && served.info->takes_images},
                      {"loaded", opened != open_.end()}});
    if (opened == open_.end()) continue;
    const auto now = parse<ModelInfo>(opened->second.model->model.describe());
    models.back().update({{"family", now.family},
                          {"quant", now.quant},
                          {"parameters", now.parameters},
                          {"context_length", now.context_length},
                          {"file_bytes", now.file_bytes},
                          {"backend", now.backend},
                          {"shared_steps", now.shared_steps}});
  }

  auto store = parse<std::vector<WithJson<StoredModel>>>(Store().list());
  Json installed = Json::array();
  for (auto& stored : store) {
    if (stored.complete) stored.json["task"] = task_of(info_at(stored.path)).name;
    stored.json.erase("path");
    installed.push_back(std::move(stored.json));
  }
  Json catalogue = Json::array();
  for (auto& entry : parse<std::vector<WithJson<CatalogueEntry>>>(describe_catalogue())) {
    entry.json["installed"] = std::ranges::any_of(store, [&](const StoredModel& stored) {
      return stored.complete && stored.name == entry.repository;
    });
    catalogue.push_back(std::move(entry.json));
  }
  return {{"models", models}, {"installed", installed}, {"catalogue", catalogue}};
}

}  // namespace sedum::server
