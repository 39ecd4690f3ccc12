// The device and its models, in the C ABI.
#include <nlohmann/json.hpp>
#include <utility>

#include "capi/handles.h"
#include "kernels/select.h"
#include "platform/cores.h"
#include "platform/cpu.h"
#include "platform/memory_use.h"
#include "store/settings.h"

using namespace sedum;
using namespace sedum::capi;

namespace {

Status open_model(Result<Mapping> mapping, const std::string& name,
                  const sedum_model_options* options, sedum_model** out) {
  SEDUM_TRY(require(out, "model"));
  SEDUM_TRY(mapping);
  SEDUM_ASSIGN(const sedum_model_options given, read_options(options));
  SEDUM_ASSIGN(const std::string_view backend, read_text(given.backend, "backend"));
  ExecutorOptions wanted{.backend = std::string(backend), .threads = given.threads};
  SEDUM_ASSIGN(wanted.cache_folder, read_path(given.cache_folder, "cache_folder"));
  if (wanted.cache_folder.empty()) {
    const std::string store_folder = store::with_environment({}).folder;
    if (!store_folder.empty()) wanted.cache_folder = store_folder + "/cache";
  }
  BackgroundTask::make_way();
  SEDUM_ASSIGN(auto model, Model::open(*std::move(mapping), name));
  SEDUM_ASSIGN(auto executor, Executor::create(std::move(model), std::move(wanted)));
  *out = new sedum_model{std::move(executor)};
  return {};
}

// Runs body(model) as the whole of a C function.
template <typename Body>
sedum_error* with_model(const sedum_model* model, const Body& body) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(model, "model"));
    return body(model->executor->model());
  });
}

}  // namespace

sedum_error* sedum_device_describe(sedum_buffer** json) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Kernels* selected, select_kernels());
    Json available = Json::array();
    for (const Kernels* kernels : available_kernels()) available.push_back(kernels->name);
    const MemoryUse memory = memory_use();
    return give_json({{"processor", processor_name()},
                      {"kernels", selected->name},
                      {"available_kernels", available},
                      {"threads", default_thread_count()},
                      {"memory",
                       {{"device_bytes", device_memory_bytes()},
                        {"ceiling_bytes", MemoryBudget::shared().ceiling()},
                        {"state_bytes", Mapping::committed_bytes()},
                        {"private_bytes", memory.private_bytes},
                        {"mapped_bytes", memory.mapped_bytes},
                        {"peak_bytes", memory.peak_bytes}}}},
                     json);
  });
}

sedum_error* sedum_model_open(sedum_string path, const sedum_model_options* options,
                              sedum_model** model) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const std::string name, read_path(path, "path"));
    return open_model(Mapping::of_file(name), name, options, model);
  });
}

sedum_error* sedum_model_open_range(int32_t descriptor, uint64_t offset, uint64_t length,
                                    const sedum_model_options* options, sedum_model** model) {
  return guarded([&]() -> Status {
    if (offset % 4 != 0) {
      return fail(ErrorKind::kInvalidArgument,
                  "the offset {} is not a multiple of 4; align the model in its container", offset);
    }
    const std::string name = formatted("descriptor {}", descriptor);
    return open_model(Mapping::of_range(descriptor, offset, length, name), name, options, model);
  });
}

void sedum_model_release(sedum_model* model) {
  sedum_model_resume(model);  // Its sessions live on, and nothing else could.
  delete model;
}

sedum_error* sedum_model_add_adapter(sedum_model* model, sedum_string name, sedum_string folder) {
  return with_model(model, [&](const Model& /*open*/) -> Status {
    SEDUM_ASSIGN(const std::string_view given, read_text(name, "name"));
    SEDUM_ASSIGN(const std::string path, read_path(folder, "folder"));
    return model->executor->add_adapter(std::string(given), path);
  });
}

sedum_error* sedum_model_remove_adapter(sedum_model* model, sedum_string name) {
  return with_model(model, [&](const Model& /*open*/) -> Status {
    SEDUM_ASSIGN(const std::string_view given, read_text(name, "name"));
    return model->executor->adapters().remove(given);
  });
}

sedum_error* sedum_model_set_draft(sedum_model* model, const sedum_model* draft) {
  return with_model(model, [&](const Model& /*open*/) {
    return model->executor->set_draft(draft == nullptr ? nullptr : draft->executor);
  });
}

void sedum_model_pause(sedum_model* model) {
  if (model != nullptr) model->executor->set_paused(true);
}

void sedum_model_resume(sedum_model* model) {
  if (model != nullptr) model->executor->set_paused(false);
}

void sedum_model_set_threads(sedum_model* model, size_t threads) {
  if (model != nullptr) model->executor->set_threads(threads);
}

sedum_error* sedum_model_describe(const sedum_model* model, sedum_buffer** json) {
  return with_model(
      model, [&](const Model& /*open*/) { return give_json(model->executor->describe(), json); });
}

sedum_error* sedum_model_verify(const sedum_model* model) {
  return with_model(model, [](const Model& open) { return open.file().verify(); });
}

sedum_error* sedum_model_measure_limits(const sedum_model* model, sedum_buffer** json) {
  return with_model(model, [&](const Model& /*open*/) {
    const HardwareLimits limits = model->executor->measure_limits();
    return give_json({{"int8_macs_per_second", limits.int8_macs_per_second},
                      {"bytes_per_second", limits.bytes_per_second}},
                     json);
  });
}

size_t sedum_model_vocabulary_size(const sedum_model* model) {
  return model == nullptr ? 0 : model->executor->model().spec().vocabulary_size;
}

sedum_error* sedum_model_tokenize(const sedum_model* model, sedum_string text, uint32_t flags,
                                  sedum_buffer** tokens) {
  return with_model(model, [&](const Model& open) -> Status {
    SEDUM_TRY(require(tokens, "tokens"));
    SEDUM_ASSIGN(const std::string_view given, read_text(text, "text"));
    SEDUM_TRY(check_flags(flags, SEDUM_TOKENIZE_ADD_SPECIAL | SEDUM_TOKENIZE_PLAIN));
    if (!open.spec().takes_tokens())
      return fail(ErrorKind::kUnsupported, "this model takes sound, and never text");
    const EncodeOptions options{.add_special = (flags & SEDUM_TOKENIZE_ADD_SPECIAL) != 0,
                                .plain = (flags & SEDUM_TOKENIZE_PLAIN) != 0};
    SEDUM_ASSIGN(const std::vector<Token> ids, open.tokenizer().encode(given, options));
    *tokens = make_buffer(bytes_of(std::span(ids)));
    return {};
  });
}

sedum_error* sedum_model_detokenize(const sedum_model* model, const sedum_token* tokens,
                                    size_t count, sedum_buffer** text) {
  return with_model(model, [&](const Model& open) -> Status {
    SEDUM_TRY(require(text, "text"));
    SEDUM_ASSIGN(const auto ids, read_array(tokens, count, "tokens"));
    const std::size_t known = std::max(open.tokenizer().size(), open.spec().vocabulary_size);
    for (const Token id : ids) {
      if (id >= 0 && std::cmp_less(id, known)) continue;
      return fail(ErrorKind::kInvalidArgument, "token {} is outside the vocabulary of {}", id,
                  known);
    }
    *text = make_buffer(open.tokenizer().decode(ids));
    return {};
  });
}
