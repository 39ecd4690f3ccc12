// An open model: a mapped file, its graph and a back end. It serves any number of sessions, from
// any threads, which take turns a step at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/backend.h"
#include "format/reader.h"
#include "format/settings.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/thread_pool.h"
#include "runtime/limits.h"
#include "runtime/turns.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace sedum {

struct ModelOptions {
  std::string backend;  // Empty means "auto".
  std::size_t threads = 0;
};

class Model {
 public:
  // `name` stands for the file in messages.
  static Result<std::shared_ptr<Model>> open(Mapping mapping, const std::string& name,
                                             const ModelOptions& options);

  const ModelFile& file() const { return file_; }
  const Graph& graph() const { return graph_; }
  const Weights& weights() const { return weights_; }
  const Settings& settings() const { return settings_; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  const Kernels& kernels() const { return *kernels_; }
  const Backend& backend() const { return *backend_; }

  // These two are safe from any thread, and take effect within a stage.
  void set_paused(bool paused) { pause_.set(paused); }
  void set_threads(std::size_t threads) { pool_->set_active(threads); }

  Status run(Step step);
  Limits measure_limits();
  Json describe() const;

 private:
  explicit Model(ModelFile file) : file_(std::move(file)) {}

  Status read_parts();
  Status start_backend(const ModelOptions& options);

  ModelFile file_;
  Graph graph_;
  Settings settings_;
  Weights weights_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<ChatTemplate> chat_template_;
  const Kernels* kernels_ = nullptr;
  std::unique_ptr<ThreadPool> pool_;
  std::unique_ptr<Backend> backend_;
  Pause pause_;
  Turns turns_;  // At the pool and the back end's scratch.
};

}  // namespace sedum
