// The C ABI's converter, model store and network.
#include "store/store.h"

#include <exception>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "capi/support.h"
#include "convert/convert.h"
#include "format/reader.h"
#include "platform/memory_use.h"
#include "store/catalogue.h"

struct sedum_store {
  sedum::store::Store store;
};

struct sedum_http_response {
  sedum::store::HttpResponse& target;
  // Carried around the app's transport, which an exception must not unwind.
  std::exception_ptr exception;
};

namespace sedum::capi {
namespace {

// Runs one of the transport's calls, and returns non-zero if the request should be dropped.
template <typename Body>
int32_t deliver(sedum_http_response* response, Body body) noexcept {
  if (response == nullptr || response->exception) return 1;
  try {
    const Result<bool> wanted = body(response->target);
    if (!wanted.ok()) response->target.fail(wanted.error().message);
    return wanted.ok() && *wanted ? 0 : 1;
  } catch (...) {
    response->exception = std::current_exception();
    return 1;
  }
}

store::Transport read_transport(sedum_transport transport, void* context) {
  if (transport == nullptr) return {};
  return [=](const store::HttpRequest& request, store::HttpResponse& target) {
    std::vector<sedum_http_header> headers;
    headers.reserve(request.headers.size());
    for (const auto& [name, value] : request.headers) headers.push_back({to_c(name), to_c(value)});
    const sedum_http_request given{.size = sizeof given,
                                   .method = to_c(request.method),
                                   .url = to_c(request.url),
                                   .headers = headers.data(),
                                   .header_count = headers.size(),
                                   .body = {"", 0}};
    sedum_http_response response{target};
    transport(context, &given, &response);
    if (response.exception) std::rethrow_exception(response.exception);
  };
}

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
    SEDUM_TRY(require(json, "json"));
    // The rest is for the system and the app.
    const std::uint64_t spare = device_memory_bytes() / 2;
    Json entries = store::catalogue();
    for (Json& entry : entries) entry["fits"] = entry.at("memory_bytes") <= spare;
    *json = make_buffer(dump_json(entries));
    return {};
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

int32_t sedum_http_response_start(sedum_http_response* response, int32_t status,
                                  const sedum_http_header* headers, size_t header_count) {
  return deliver(response, [&](store::HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const auto given, read_array(headers, header_count, "headers"));
    store::HttpHead head{.status = status};
    for (const sedum_http_header& header : given) {
      SEDUM_ASSIGN(const std::string_view name, read_text(header.name, "name"));
      SEDUM_ASSIGN(const std::string_view value, read_text(header.value, "value"));
      head.headers.push_back({std::string(name), std::string(value)});
    }
    return target.start(head);
  });
}

int32_t sedum_http_response_write(sedum_http_response* response, const void* data, size_t size) {
  return deliver(response, [&](store::HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const Bytes bytes,
                 read_array(static_cast<const std::uint8_t*>(data), size, "data"));
    return target.write(bytes);
  });
}

void sedum_http_response_fail(sedum_http_response* response, sedum_string reason) {
  deliver(response, [&](store::HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const std::string_view text, read_text(reason, "reason"));
    target.fail(text);
    return false;
  });
}

sedum_error* sedum_store_open(const sedum_store_options* options, sedum_store** store) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(store, "store"));
    SEDUM_ASSIGN(store::Settings settings, read_settings(options));
    store::Converter converter{.canonical_quant = canonical_quant,
                               .check = check_convertible,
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
                      {"complete", !model.quant.empty()}});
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
