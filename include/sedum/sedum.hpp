// Sedum for C++20: the C ABI of sedum.h, with owned handles and with errors as exceptions.
//
//   sedum::Model model("model.sedum");
//   sedum::Session session(model);
//   for (const sedum::Event& event : session.generate(R"({"prompt": "Once upon a time"})")) {
//     if (event.kind == sedum::EventKind::kText) std::cout << event.data;
//   }
//
// JSON crosses as text, so that an app can use whichever JSON library it has. The rules of sedum.h
// on threads and lifetimes hold here too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sedum/sedum.h"

namespace sedum {
// Keeps these names apart from the library's own when it is linked statically.
inline namespace v1 {

using Token = sedum_token;

class Exception : public std::runtime_error {
 public:
  Exception(sedum_error_kind kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}

  // One of SEDUM_ERROR_*.
  sedum_error_kind kind() const noexcept { return kind_; }

 private:
  sedum_error_kind kind_;
};

namespace detail {

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const noexcept { Release(handle); }
};

template <typename T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

inline sedum_string to_c(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view from_c(sedum_string text) { return {text.data, text.size}; }

inline void check(sedum_error* error) {
  if (error == nullptr) return;
  const Handle<sedum_error, sedum_error_release> owned(error);
  throw Exception(sedum_error_get_kind(error), std::string(from_c(sedum_error_get_message(error))));
}

// Calls a function whose last parameter receives a handle.
template <typename T>
T* receive(auto function, auto... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle));
  return handle;
}

// Calls a function whose last parameter receives a buffer, and copies that out.
template <typename Container = std::string>
Container read_buffer(auto function, auto... arguments) {
  const Handle<sedum_buffer, sedum_buffer_release> buffer(
      receive<sedum_buffer>(function, arguments...));
  const auto* first =
      static_cast<const typename Container::value_type*>(sedum_buffer_data(buffer.get()));
  const std::size_t count = sedum_buffer_size(buffer.get()) / sizeof *first;
  return Container(first, first + count);
}

}  // namespace detail

inline std::string_view version() { return detail::from_c(sedum_version()); }

// JSON: the processor, its kernel sets, the default thread count and this process's memory.
inline std::string describe_device() { return detail::read_buffer(sedum_device_describe); }

// JSON: an array of the models that have a short name.
inline std::string describe_catalogue() { return detail::read_buffer(sedum_catalogue_describe); }

// ---- Memory ----

// For all open models and their sessions together. Zero means none.
inline void set_memory_ceiling(std::uint64_t bytes) {
  detail::check(sedum_memory_set_ceiling(bytes));
}
inline void trim_memory() noexcept { sedum_memory_trim(); }

// ---- Converting ----

struct ProgressReport {
  std::string_view stage;
  std::string_view item;
  std::uint64_t done;
  std::uint64_t total;  // Zero if unknown.
};

struct ConvertOptions {
  std::string quant;  // "int4" (the default), "int8" or "f32"; for GGUF, "original".
  std::size_t threads = 0;
  // Returning false cancels the job. So does an exception, which then reaches the job's caller.
  std::function<bool(const ProgressReport&)> progress;
  double bits = 0;    // For int4: the size that the file may grow to, in bits for each parameter.
  std::string cache;  // "int8", "int16" or "f32". By default, chosen for each layer.
  std::string lora;   // The folder of a PEFT adapter to merge.
};

namespace detail {

// Runs `job`, which takes the options in their C form and returns a sedum_error.
inline void run_conversion(const ConvertOptions& options, auto job) {
  struct Context {
    const ConvertOptions& options;
    std::exception_ptr exception;
  } context{options, nullptr};

  const auto forward = [](void* opaque, const sedum_progress* progress) noexcept -> std::int32_t {
    auto& self = *static_cast<Context*>(opaque);
    try {
      return !self.options.progress(
          {from_c(progress->stage), from_c(progress->item), progress->done, progress->total});
    } catch (...) {
      self.exception = std::current_exception();
      return 1;
    }
  };
  const sedum_convert_options raw{sizeof raw,
                                  to_c(options.quant),
                                  options.progress ? +forward : nullptr,
                                  &context,
                                  options.threads,
                                  options.bits,
                                  to_c(options.cache),
                                  to_c(options.lora)};
  sedum_error* error = job(&raw);
  if (error != nullptr && context.exception) {
    sedum_error_release(error);
    std::rethrow_exception(context.exception);
  }
  check(error);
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
                                  options.transport ? perform : nullptr,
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
  static void perform(void* transport, const sedum_http_request* raw,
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

  std::unique_ptr<Transport> transport_;  // On the heap, so that moving a Store does not move it.
  detail::Handle<sedum_store, sedum_store_release> handle_;
};

// ---- Models ----

struct ModelOptions {
  std::string backend;      // "auto" (the default), "cpu" or "reference"
  std::size_t threads = 0;  // Default: the least of cores, affinity and cgroup quota.
};

// A model inside another file, such as an APK. A length of zero means the rest of the file.
struct FileRange {
  int descriptor = -1;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

struct TokenizeOptions {
  bool add_special = false;  // Add what the model puts around raw text, such as BOS.
  bool plain = false;        // Text that spells a control token stays text.
};

// Copies share one model.
class Model {
 public:
  explicit Model(std::string_view path, const ModelOptions& options = {})
      : handle_(open(options, sedum_model_open, detail::to_c(path))) {}

  explicit Model(const FileRange& range, const ModelOptions& options = {})
      : handle_(
            open(options, sedum_model_open_range, range.descriptor, range.offset, range.length)) {}

  // JSON: the model's shape, sizes, memory needs and sampling defaults.
  std::string describe() const { return detail::read_buffer(sedum_model_describe, get()); }

  // For heat, or for going to the background. Safe from any thread, also during a reply.
  void pause() const noexcept { sedum_model_pause(get()); }
  void resume() const noexcept { sedum_model_resume(get()); }
  void set_threads(std::size_t threads) const noexcept { sedum_model_set_threads(get(), threads); }

  // Reads the whole file and checks every checksum.
  void verify() const { detail::check(sedum_model_verify(get())); }

  // JSON: this machine's int8 peak and read bandwidth, measured now.
  std::string measure_limits() const {
    return detail::read_buffer(sedum_model_measure_limits, get());
  }

  std::size_t vocabulary_size() const noexcept { return sedum_model_vocabulary_size(get()); }

  std::vector<Token> tokenize(std::string_view text, const TokenizeOptions& options = {}) const {
    std::uint32_t flags = 0;
    if (options.add_special) flags |= SEDUM_TOKENIZE_ADD_SPECIAL;
    if (options.plain) flags |= SEDUM_TOKENIZE_PLAIN;
    return detail::read_buffer<std::vector<Token>>(sedum_model_tokenize, get(), detail::to_c(text),
                                                   flags);
  }

  // Not valid UTF-8 if the tokens end inside a character.
  std::string detokenize(std::span<const Token> tokens) const {
    return detail::read_buffer(sedum_model_detokenize, get(), tokens.data(), tokens.size());
  }

  // JSON: {text, tokens}, the prompt that Session::generate would run for this request.
  std::string render(std::string_view request) const {
    return detail::read_buffer(sedum_model_render, get(), detail::to_c(request));
  }

  sedum_model* get() const noexcept { return handle_.get(); }

 private:
  static std::shared_ptr<sedum_model> open(const ModelOptions& options, auto function,
                                           auto... place) {
    const sedum_model_options raw{sizeof raw, detail::to_c(options.backend), options.threads};
    return {detail::receive<sedum_model>(function, place..., &raw), sedum_model_release};
  }

  std::shared_ptr<sedum_model> handle_;
};

// ---- Replies ----

enum class EventKind : sedum_event_kind {
  kDone = SEDUM_EVENT_DONE,            // JSON: the whole reply, with its usage and timings.
  kText = SEDUM_EVENT_TEXT,            // The next piece of the answer.
  kReasoning = SEDUM_EVENT_REASONING,  // The next piece of the model's reasoning.
  kLogprobs = SEDUM_EVENT_LOGPROBS,    // JSON: one token's log-probability and its rivals'.
  kToolCall = SEDUM_EVENT_TOOL_CALL,   // JSON: the start of a call, or a piece of its arguments.
};

struct Event {
  EventKind kind = EventKind::kDone;
  std::string_view data;  // Valid until the next event is asked for.
};

// A range of events, of which the last is kDone. Destroying it cancels what is left.
class Reply {
 public:
  class Iterator {
   public:
    using value_type = Event;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Reply& reply) : reply_(&reply), event_(reply.next()) {}

    const Event& operator*() const noexcept { return event_; }
    const Event* operator->() const noexcept { return &event_; }
    bool operator==(std::default_sentinel_t) const noexcept { return reply_ == nullptr; }

    Iterator& operator++() {
      if (event_.kind == EventKind::kDone) {
        reply_ = nullptr;
      } else {
        event_ = reply_->next();
      }
      return *this;
    }
    void operator++(int) { ++*this; }

   private:
    Reply* reply_;
    Event event_;
  };

  // Takes ownership.
  explicit Reply(sedum_reply* reply) noexcept : handle_(reply) {}

  // Computes until there is an event.
  Event next() {
    sedum_event_kind kind = SEDUM_EVENT_DONE;
    sedum_string data{};
    detail::check(sedum_reply_next(get(), &kind, &data));
    return {static_cast<EventKind>(kind), detail::from_c(data)};
  }

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

  // Runs to the end, and returns the JSON of the kDone event.
  std::string finish() {
    Event event = next();
    while (event.kind != EventKind::kDone) event = next();
    return std::string(event.data);
  }

  // Safe from any thread and from a signal handler. The session stays usable.
  void cancel() const noexcept { sedum_reply_cancel(get()); }

  sedum_reply* get() const noexcept { return handle_.get(); }

 private:
  detail::Handle<sedum_reply, sedum_reply_release> handle_;
};

// ---- Sessions ----

struct SessionOptions {
  std::size_t context = 0;  // In tokens. Default: the model's own.
};

class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {})
      : vocabulary_size_(model.vocabulary_size()) {
    const sedum_session_options raw{sizeof raw, options.context};
    handle_.reset(detail::receive<sedum_session>(sedum_session_create, model.get(), &raw));
  }

  // Appends tokens. `logits` holds a whole number of rows, and receives those that follow each of
  // that many last tokens.
  void feed(std::span<const Token> tokens, std::span<float> logits = {}) {
    if (logits.size() % vocabulary_size_ != 0) {
      throw Exception(SEDUM_ERROR_INVALID_ARGUMENT, "room for " + std::to_string(logits.size()) +
                                                        " logits is not whole rows of " +
                                                        std::to_string(vocabulary_size_));
    }
    detail::check(sedum_session_feed(get(), tokens.data(), tokens.size(), logits.data(),
                                     logits.size() / vocabulary_size_));
  }

  // Forgets all but the first `length` tokens.
  void truncate(std::size_t length) { detail::check(sedum_session_truncate(get(), length)); }

  std::size_t length() const noexcept { return sedum_session_length(get()); }
  std::size_t context() const noexcept { return sedum_session_context(get()); }

  // `notes` are the app's own, and restore() gives them back.
  void save(std::string_view path, std::string_view notes = {}) {
    detail::check(sedum_session_save(get(), detail::to_c(path), detail::to_c(notes)));
  }
  std::string restore(std::string_view path) {
    return detail::read_buffer(sedum_session_restore, get(), detail::to_c(path));
  }

  // The request is JSON in the shape of OpenAI's, with `messages` or `prompt`.
  [[nodiscard]] Reply generate(std::string_view request) {
    return Reply(
        detail::receive<sedum_reply>(sedum_session_generate, get(), detail::to_c(request)));
  }

  sedum_session* get() const noexcept { return handle_.get(); }

 private:
  std::size_t vocabulary_size_;
  detail::Handle<sedum_session, sedum_session_release> handle_;
};

}  // namespace v1
}  // namespace sedum
