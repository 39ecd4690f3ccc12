// Models, sessions and replies. Include sedum/sedum.hpp instead.
#pragma once

#include "sedum/cpp/basics.hpp"

namespace sedum {
inline namespace v1 {

// ---- Models ----

struct ModelOptions {
  std::string backend;       // As in sedum_model_options. Default: "auto".
  std::size_t threads = 0;   // Default: the least of cores, affinity and cgroup quota.
  std::string cache_folder;  // For accelerators. Default: "cache" in the default store's folder.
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

  // A LoRA adapter as PEFT saves it, which a request then chooses by this name as its `adapter`.
  void add_adapter(std::string_view name, std::string_view folder) const {
    detail::check(sedum_model_add_adapter(get(), detail::to_c(name), detail::to_c(folder)));
  }
  void remove_adapter(std::string_view name) const {
    detail::check(sedum_model_remove_adapter(get(), detail::to_c(name)));
  }

  // A smaller chat model with the same tokenizer, which makes replies faster and never changes
  // them.
  void set_draft(const Model& draft) const {
    detail::check(sedum_model_set_draft(get(), draft.get()));
  }
  void remove_draft() const { detail::check(sedum_model_set_draft(get(), nullptr)); }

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
    const sedum_model_options raw{sizeof raw, detail::to_c(options.backend), options.threads,
                                  detail::to_c(options.cache_folder)};
    return {detail::receive<sedum_model>(function, place..., &raw), sedum_model_release};
  }

  std::shared_ptr<sedum_model> handle_;
};

// ---- Replies ----

enum class EventKind : sedum_event_kind {
  kDone = SEDUM_EVENT_DONE,            // JSON: the whole reply, with its usage and timings.
  kText = SEDUM_EVENT_TEXT,            // The next piece of the answer.
  kReasoning = SEDUM_EVENT_REASONING,  // The next piece of the model's reasoning.
  kLogprobs = SEDUM_EVENT_LOGPROBS,    // JSON: log-probabilities at one position.
  kToolCall = SEDUM_EVENT_TOOL_CALL,   // JSON: the start of a call, or a piece of its arguments.
  kRestart = SEDUM_EVENT_RESTART,      // JSON: why all earlier events are void. Only if asked for.
  kSegment = SEDUM_EVENT_SEGMENT,      // JSON: final text of a transcript, with its times.
  kPartial = SEDUM_EVENT_PARTIAL,      // JSON: the text since then, which may yet change.
  kProgress = SEDUM_EVENT_PROGRESS,    // JSON: how much sound has been taken in.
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

  // JSON: who gave the event that was pulled last.
  std::string describe() const { return detail::read_buffer(sedum_reply_describe, get()); }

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

  // For feed(), until the next request. An empty name means none.
  void set_adapter(std::string_view name) {
    detail::check(sedum_session_set_adapter(get(), detail::to_c(name)));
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

  static std::string read_notes(std::string_view path) {
    return detail::read_buffer(sedum_session_read_notes, detail::to_c(path));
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
