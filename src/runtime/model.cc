#include "runtime/model.h"

#include <nlohmann/json.hpp>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "kernels/select.h"
#include "models/families.h"

namespace sedum {

Result<std::shared_ptr<Model>> Model::open(Mapping mapping, const std::string& name,
                                           const ModelOptions& options) {
  SEDUM_ASSIGN(ModelFile file, ModelFile::open(std::move(mapping), name));
  std::shared_ptr<Model> model(new Model(std::move(file)));
  if (const Status read = model->read_parts(); !read.ok()) {
    return read.error().message.starts_with(name) ? read.error() : about(name, read.error());
  }
  SEDUM_TRY(model->start_backend(options));
  return model;
}

Status Model::read_parts() {
  const auto required = [&](std::string_view name) -> Result<Bytes> {
    if (const auto blob = file_.blob(name)) return *blob;
    return fail(ErrorKind::kCorrupt, "it has no `{}`; convert it again", name);
  };
  SEDUM_ASSIGN(const Bytes config, required(kConfigEntry));
  SEDUM_ASSIGN(graph_, build_graph(text_of(config)));
  SEDUM_ASSIGN(const Bytes settings, required(kSettingsEntry));
  SEDUM_ASSIGN(settings_, Settings::parse(text_of(settings)));
  SEDUM_ASSIGN(const Bytes tables, required(kTokenizerEntry));
  SEDUM_ASSIGN(tokenizer_, Tokenizer::open(tables));
  if (const auto source = file_.blob(kTemplateEntry)) {
    SEDUM_ASSIGN(chat_template_, ChatTemplate::compile(text_of(*source)));
  }

  std::vector<CachePrecision> precisions;
  for (const std::string& name : settings_.caches) {
    SEDUM_ASSIGN(precisions.emplace_back(), cache_precision_named(name));
  }
  SEDUM_ASSIGN(weights_, bind_weights(graph_, file_, precisions));
  return {};
}

Status Model::start_backend(const ModelOptions& options) {
  const bool reference = options.backend == "reference";
  if (!reference && !options.backend.empty() && options.backend != "auto" &&
      options.backend != "cpu") {
    return fail(ErrorKind::kUnsupported,
                "the back end `{}` is not available; choose auto, cpu or reference",
                options.backend);
  }
  SEDUM_ASSIGN(kernels_, select_kernels());
  SEDUM_ASSIGN(pool_, ThreadPool::create(reference ? 1 : options.threads));
  if (reference) {
    backend_ = make_reference_backend(graph_, weights_);
    return {};
  }
  SEDUM_ASSIGN(backend_, make_cpu_backend(graph_, weights_, *kernels_, *pool_));
  return {};
}

Status Model::run(Step step) {
  step.pause = &pause_;
  const Turns::Turn turn(turns_, step.cancelled);
  return turn.granted() ? backend_->run(step) : may_go_on(step);
}

Limits Model::measure_limits() {
  const Turns::Turn turn(turns_, nullptr);
  pause_.wait_out(nullptr);
  return sedum::measure_limits(*kernels_, *pool_, file_.section(Section::kStreamed));
}

Json Model::describe() const {
  const Costs costs = backend_->costs();
  return {{"family", graph_.family},
          {"quant", settings_.quant},
          {"format_version", file_.version()},
          {"parameters", graph_.parameters()},
          {"vocabulary_size", graph_.vocabulary_size()},
          {"context_length", graph_.context_length},
          {"layers", graph_.layers},
          {"cache_precisions", settings_.caches},
          {"file_bytes", file_.size()},
          {"weight_bytes_per_token", costs.weight_bytes},
          {"state_bytes_per_token", costs.state_bytes},
          {"fixed_state_bytes", costs.fixed_state_bytes},
          {"scratch_bytes", costs.scratch_bytes},
          {"macs",
           {{"body", costs.body_macs},
            {"head", costs.head_macs},
            {"attention", costs.attention_macs},
            {"last_rows_only", costs.last_rows_macs},
            {"last_rows_attention", costs.last_rows_attention_macs},
            {"window", costs.window_macs},
            {"last_rows_window", costs.last_rows_window_macs}}},
          {"window", costs.window},
          {"has_chat_template", chat_template_.has_value()},
          {"stop_tokens", settings_.stop_tokens},
          {"sampling", settings_.sampling.to_json()},
          {"backend", backend_->name()},
          {"kernels", kernels_->name},
          {"threads", pool_->active()}};
}

}  // namespace sedum
