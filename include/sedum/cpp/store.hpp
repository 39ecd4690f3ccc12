// Converting, the network and the model store. Include sedum/sedum.hpp instead.
#pragma once

#include "sedum/cpp/basics.hpp"

namespace sedum {
inline namespace v1 {

// ---- Converting ----

struct ProgressReport {
  std::string_view stage;
  std::string_view item;
  std::uint64_t done;
  std::uint64_t total;  // Zero if unknown.
};

// Returning false cancels the job. So does an exception, which then reaches the job's caller,
// unless the job had already done its work.
using ProgressCallback = std::function<bool(const ProgressReport&)>;

struct ConvertOptions {
  std::string quant;  // "int3" to "int6", "int8" or "f32"; for GGUF, "original".
  std::size_t threads = 0;
  ProgressCallback progress;
  double bits = 0;    // For int4: the size that the file may have, in bits for each parameter.
  std::string cache;  // "k8v4", "int8", "int16" or "f32". By default, chosen for each layer.
  std::string lora;   // The folder of a PEFT adapter to merge.
};

namespace detail {

// Runs `job`, which takes a callback and its context in their C form, and returns a sedum_error.
inline void run_with_progress(const ProgressCallback& progress, auto job) {
  struct Context {
    const ProgressCallback& progress;
    std::exception_ptr exception;
  } context{progress, nullptr};

  const auto forward = [](void* opaque, const sedum_progress* raw) noexcept -> std::int32_t {
    auto& self = *static_cast<Context*>(opaque);
    try {
      return !self.progress({from_c(raw->stage), from_c(raw->item), raw->done, raw->total});
    } catch (...) {
      self.exception = std::current_exception();
      return 1;
    }
  };
  sedum_error* error = job(progress ? +forward : nullptr, &context);
  if (error != nullptr && context.exception) {
    sedum_error_release(error);
    std::rethrow_exception(context.exception);
  }
  check(error);
}

// The same for a job that takes these options in their C form.
inline void run_conversion(const ConvertOptions& options, auto job) {
  run_with_progress(options.progress, [&](sedum_progress_callback callback, void* context) {
    const sedum_convert_options raw{
        sizeof raw,   to_c(options.quant), callback,          context, options.threads,
        options.bits, to_c(options.cache), to_c(options.lora)};
    return job(&raw);
  });
}

}  // namespace detail

// Writes a .sedum file from a checkpoint folder or a GGUF file. It appears whole or not at all.
inline void convert(std::string_view source, std::string_view destination,
                    const ConvertOptions& options = {}) {
  detail::run_conversion(options, [&](const sedum_convert_options* raw) {
    return sedum_convert(detail::to_c(source), detail::to_c(destination), raw);
  });
}

// ---- The network, which the app supplies ----

struct HttpHeader {
  std::string name;
  std::string value;
};

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<HttpHeader> headers;
  std::string_view body;
};

// Where a transport delivers one response. False means that it should drop the request.
class HttpResponse {
 public:
  explicit HttpResponse(sedum_http_response* response) : response_(response) {}

  bool start(int status, std::span<const HttpHeader> headers = {}) {
    std::vector<sedum_http_header> raw;
    raw.reserve(headers.size());
    for (const auto& [name, value] : headers) {
      raw.push_back({detail::to_c(name), detail::to_c(value)});
    }
    return sedum_http_response_start(response_, status, raw.data(), raw.size()) == 0;
  }

  bool write(std::string_view bytes) noexcept {
    return sedum_http_response_write(response_, bytes.data(), bytes.size()) == 0;
  }

  // Ask now and then while waiting: it is how the job reports progress and is cancelled.
  bool wanted() noexcept { return write({}); }

  void fail(std::string_view reason) noexcept {
    sedum_http_response_fail(response_, detail::to_c(reason));
  }

 private:
  sedum_http_response* response_;
};

// Performs one request, without following redirects. An exception fails the request.
using Transport = std::function<void(const HttpRequest&, HttpResponse&)>;

namespace detail {

inline void perform(void* transport, const sedum_http_request* raw,
                    sedum_http_response* raw_response) noexcept {
  HttpResponse response(raw_response);
  try {
    const auto copy = [](sedum_string text) { return std::string(detail::from_c(text)); };
    HttpRequest request{copy(raw->method), copy(raw->url), {}, detail::from_c(raw->body)};
    for (const sedum_http_header& header : std::span(raw->headers, raw->header_count)) {
      request.headers.push_back({copy(header.name), copy(header.value)});
    }
    (*static_cast<Transport*>(transport))(request, response);
  } catch (const std::exception& exception) {
    response.fail(exception.what());
  } catch (...) {
    response.fail("the transport threw an exception");
  }
}

}  // namespace detail

// ---- The model store ----

struct StoreOptions {
  std::string folder;    // Default: $SEDUM_HOME, else sedum/ in the XDG cache.
  std::string endpoint;  // Default: $HF_ENDPOINT, else https://huggingface.co
  std::string token;     // Default: $HF_TOKEN
  Transport transport;   // Without one, nothing is downloaded.
};

class Store {
 public:
  explicit Store(const StoreOptions& options = {})
      : transport_(std::make_unique<Transport>(options.transport)) {
    const sedum_store_options raw{sizeof raw,
                                  detail::to_c(options.folder),
                                  detail::to_c(options.endpoint),
                                  detail::to_c(options.token),
                                  options.transport ? detail::perform : nullptr,
                                  transport_.get()};
    handle_.reset(detail::receive<sedum_store>(sedum_store_open, &raw));
  }

  // The path of a .sedum file for any name that sedum_store_pull takes.
  std::string pull(std::string_view name, const ConvertOptions& options = {}) const {
    return detail::read_buffer([&](sedum_buffer** path) -> sedum_error* {
      detail::run_conversion(options, [&](const sedum_convert_options* raw) {
        return sedum_store_pull(get(), detail::to_c(name), raw, path);
      });
      return nullptr;
    });
  }

  // JSON: an array of {name, quant, path, bytes, complete}.
  std::string list() const { return detail::read_buffer(sedum_store_list, get()); }

  // Removes one precision of a model or, without `quant`, all that is stored under its name.
  void remove(std::string_view name, std::string_view quant = {}) const {
    detail::check(sedum_store_remove(get(), detail::to_c(name), detail::to_c(quant)));
  }

  sedum_store* get() const noexcept { return handle_.get(); }

 private:
  std::unique_ptr<Transport> transport_;  // On the heap, so that moving a Store does not move it.
  detail::Handle<sedum_store, sedum_store_release> handle_;
};

}  // namespace v1
}  // namespace sedum
