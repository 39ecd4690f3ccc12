// The registry of the models that a server offers.
//
// A model is opened when a request first needs it, and stays open until the memory ceiling needs
// its room, its file changes or its `keep_alive` ends. The name in a request is only ever looked up
// here. It is never passed to the store, since a client could then make the server open any path or
// download a model.
#pragma once

#include <chrono>
#include <ctime>
#include <map>
#include <memory>
#include <mutex>

#include "server/api_error.h"
#include "server/model_file.h"
#include "server/router_setup.h"
#include "server/server.h"

namespace sedum::server {

using Clock = std::chrono::steady_clock;

struct OpenModel {
  // It opens the file, unless `named` brings its model.
  OpenModel(NamedModel named, const ModelOptions& options);

  // Throws if what was computed with it cannot be trusted.
  void check_unchanged() const;

  std::string id;
  ModelFile file;  // Before the model, so that it guards the file for as long as that is mapped.
  Model model;
  ModelInfo info;
  std::unique_ptr<RouterSetup> router_setup;  // Null without a router, or if it cannot chat.
};

// What a request needs of a model, or what a model can do.
struct Capabilities {
  static Capabilities of(const ModelInfo& model);
  bool covers(const Capabilities& needs) const;

  Task task = Task::kChat;
  bool takes_messages = false;
  bool takes_images = false;
  bool takes_sound = false;
  bool translates = false;
};

// Ollama's clients add this tag to a name that has none.
std::string without_latest(const std::string& name);

class ModelRegistry {
 public:
  struct ServedModel {
    std::string id;
    std::string path;
    std::shared_ptr<const ModelInfo> info;  // Null while its file cannot be opened.
    std::string base;  // For an adapter, the id of its model, whose path and info these are.

    const std::string& id_when_open() const { return base.empty() ? id : base; }
  };

  ModelRegistry(const Options& options, std::vector<NamedModel> models);

  std::vector<ServedModel> served_models() const;
  // A name that means any model means the first that can take the request.
  ServedModel find(const std::string& name, const Capabilities& needs) const;
  // For models that are added to the store, or removed from it, through the server.
  void offer(const std::string& id, const std::string& path);
  void withdraw(const std::string& id);

  // A model is opened when it is asked for, and is not closed while anyone holds it.
  std::shared_ptr<const OpenModel> open(const std::string& name, const Capabilities& needs);
  std::size_t open_count() const;
  // Closes the least recently used model that nobody holds, if it was last used before `limit`.
  bool close_unused(Clock::time_point limit);
  // The next request for each opens its file afresh.
  void forget_outdated();

  // An open model expires when it is told to, unless it is used again first.
  void set_expiry(const std::string& id, Clock::time_point expiry);
  // Nothing if it is not open.
  std::optional<Clock::time_point> expiry_of(const std::string& id) const;
  // Leaves open those that somebody holds.
  void close_expired();

  // Of every model whose file can be read, whether it is open or not.
  std::vector<ModelInfo> models_for(Task task) const;

  std::size_t context_of(const ModelInfo& model) const;
  std::time_t started() const { return started_; }

  // In OpenAI's shapes.
  Json list() const;
  Json describe(const std::string& name) const;
  // For the page: `models`, `installed` and `catalogue`.
  Json dashboard() const;

 private:
  struct Entry {
    std::shared_ptr<const OpenModel> model;
    Clock::time_point last_used;
    Clock::time_point expiry = Clock::time_point::max();
  };

  std::shared_ptr<const ModelInfo> info_at(const std::string& path) const;
  std::shared_ptr<const OpenModel> use_if_open(const std::string& id);
  std::shared_ptr<const OpenModel> open_file(const ServedModel& served);
  Json entry_for(const ServedModel& served) const;

  const Options& options_;
  bool serves_store_;
  std::time_t started_ = std::time(nullptr);
  std::mutex opening_;
  mutable std::mutex mutex_;
  std::vector<ServedModel> named_;
  std::map<std::string, std::string> draft_paths_;  // By id. It never changes.
  std::map<std::string, Entry> open_;
  // By path.
  mutable std::map<std::string, std::pair<FileVersion, std::shared_ptr<const ModelInfo>>> known_;
};

}  // namespace sedum::server
