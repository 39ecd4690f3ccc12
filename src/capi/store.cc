// The C ABI's converter and model store.
#include "store/store.h"

#include <nlohmann/json.hpp>

#include "capi/support.h"
#include "convert/convert.h"
#include "convert/preparation.h"
#include "format/reader.h"
#include "platform/memory_use.h"
#include "store/catalogue.h"

struct sedum_store {
  sedum::store::Store store;
};

namespace sedum::capi {
namespace {

Result<ConvertOptions> read_convert_options(const sedum_convert_options* given) {
  SEDUM_ASSIGN(const sedum_convert_options options, read_options(given));
  SEDUM_ASSIGN(const std::string_view quant, read_text(options.quant, "quant"));
  SEDUM_ASSIGN(const std::string_view cache, read_text(options.cache, "cache"));
  SEDUM_ASSIGN(std::string lora, read_path(options.lora, "lora"));
  return ConvertOptions{.quant = std::string(quant),
                        .threads = options.threads,
                        .progress = read_progress(options.progress, options.progress_context),
                        .bits = options.bits,
                        .cache = std::string(cache),
                        .lora = std::move(lora)};
}

Result<store::Settings> read_settings(const sedum_store_options* given) {
  SEDUM_ASSIGN(const sedum_store_options options, read_options(given));
  store::Settings settings;
  SEDUM_ASSIGN(settings.folder, read_path(options.folder, "folder"));
  SEDUM_ASSIGN(settings.endpoint, read_text(options.endpoint, "endpoint"));
  SEDUM_ASSIGN(settings.token, read_text(options.token, "token"));
  settings.transport = read_transport(options.transport, options.transport_context);
  return store::with_environment(std::move(settings));
}

Status check_importable(const GgufFile& headers, const ConvertOptions& options,
                        const GgufFile* towers) {
  SEDUM_TRY(prepare_gguf(headers, options, towers));
  return {};
}

Result<std::string> read_required_path(sedum_string given, std::string_view name) {
  SEDUM_ASSIGN(std::string path, read_path(given, name));
  if (path.empty()) return fail(ErrorKind::kInvalidArgument, "`{}` must not be empty", name);
  return path;
}

}  // namespace
}  // namespace sedum::capi

using namespace sedum;
using namespace sedum::capi;

sedum_error* sedum_catalogue_describe(sedum_buffer** json) {
  return guarded([&]() -> Status {
    // A model fits if it leaves half of the memory to the system and the app.
    const std::uint64_t available = device_memory_bytes() / 2;
    Json entries = store::catalogue();
    for (Json& entry : entries) entry["fits"] = entry.at("memory_bytes") <= available;
    return give_json(entries, json);
  });
}

sedum_error* sedum_convert(sedum_string source, sedum_string destination,
                           const sedum_convert_options* options) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const std::string from, read_required_path(source, "source"));
    SEDUM_ASSIGN(const std::string to, read_required_path(destination, "destination"));
    SEDUM_ASSIGN(const ConvertOptions conversion, read_convert_options(options));
    return convert(from, to, conversion);
  });
}

sedum_error* sedum_store_open(const sedum_store_options* options, sedum_store** store) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(store, "store"));
    SEDUM_ASSIGN(store::Settings settings, read_settings(options));
    store::Converter converter{.canonical_quant = canonical_quant,
                               .default_quant = default_quant,
                               .check = check_convertible,
                               .check_gguf = check_importable,
                               .convert = convert,
                               .verify = verify_model_file};
    *store = new sedum_store{{std::move(settings), std::move(converter)}};
    return {};
  });
}

void sedum_store_release(sedum_store* store) { delete store; }

sedum_error* sedum_store_pull(sedum_store* store, sedum_string name,
                              const sedum_convert_options* options, sedum_buffer** path) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(store, "store"));
    SEDUM_TRY(require(path, "path"));
    SEDUM_ASSIGN(const std::string model, read_path(name, "name"));
    SEDUM_ASSIGN(ConvertOptions conversion, read_convert_options(options));
    const store::Store own = store->store;  // A callback may release the handle.
    SEDUM_ASSIGN(const std::string found, own.pull(model, std::move(conversion)));
    *path = make_buffer(found);
    return {};
  });
}

sedum_error* sedum_store_list(sedum_store* store, sedum_buffer** json) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(store, "store"));
    SEDUM_TRY(require(json, "json"));
    SEDUM_ASSIGN(const std::vector<store::StoredModel> models, store->store.list());
    Json list = Json::array();
    for (const store::StoredModel& model : models) {
      list.push_back({{"name", model.name},
                      {"quant", model.quant},
                      {"path", model.path},
                      {"bytes", model.bytes},
                      {"complete", !model.quant.empty()},
                      {"default", model.is_default}});
    }
    *json = make_buffer(dump_json(list));
    return {};
  });
}

sedum_error* sedum_store_remove(sedum_store* store, sedum_string name, sedum_string quant) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(store, "store"));
    SEDUM_ASSIGN(const std::string model, read_required_path(name, "name"));
    SEDUM_ASSIGN(const std::string_view precision, read_text(quant, "quant"));
    return store->store.remove(model, precision);
  });
}
