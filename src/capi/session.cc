// Sessions and their replies, in the C ABI.
#include <nlohmann/json.hpp>

#include "capi/event_json.h"
#include "capi/handles.h"
#include "chat/openai.h"
#include "chat/request_fit.h"
#include "text/long_text.h"

using namespace sedum;
using namespace sedum::capi;

namespace {

Result<Session::Lease> lease(const sedum_session* session) {
  SEDUM_TRY(require(session, "session"));
  return Session::lease(session->session);
}

}  // namespace

Result<std::shared_ptr<ChatRequest>> capi::read_chat_request(sedum_string text,
                                                             const Session& session,
                                                             bool may_leave) {
  SEDUM_ASSIGN(const std::string_view json, read_text(text, "request"));
  const RequestSize size = measure_request(json);
  Result<std::shared_ptr<ChatRequest>> request = read_request(json, size, session.model());
  if (request.ok() || request.error().kind != ErrorKind::kOutOfMemory) return request;
  // A higher ceiling would not help such a request, so it must not be told to raise it.
  if (!may_leave && size.longest_text > kMaxBytesPerToken * session.context()) {
    return fail(ErrorKind::kContextFull,
                "the prompt has a text of {} bytes, but the context holds {} tokens; shorten it",
                size.longest_text, session.context());
  }
  return with_ceiling_for_all_stages(request.error(), session, size);
}

sedum_error* sedum_session_create(const sedum_model* model, const sedum_session_options* options,
                                  sedum_session** session) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(model, "model"));
    SEDUM_TRY(require(session, "session"));
    SEDUM_ASSIGN(const sedum_session_options given, read_options(options));
    SEDUM_ASSIGN(auto created, Session::create(model->executor, given.context));
    *session = new sedum_session{std::move(created)};
    return {};
  });
}

void sedum_session_release(sedum_session* session) { delete session; }

sedum_error* sedum_session_feed(sedum_session* session, const sedum_token* tokens, size_t count,
                                float* logits, size_t logit_rows) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Session::Lease held, lease(session));
    if (logit_rows > count) {
      return fail(ErrorKind::kInvalidArgument, "{} tokens cannot give {} rows of logits", count,
                  logit_rows);
    }
    const std::size_t vocabulary = held->model().spec().vocabulary_size;
    SEDUM_ASSIGN(const auto ids, read_array(tokens, count, "tokens"));
    SEDUM_ASSIGN(const auto out, read_array(logits, logit_rows * vocabulary, "logits"));
    const std::size_t before = held->length();
    const Status status = catching([&] { return held->feed(ids, out); });
    if (!status.ok()) held->truncate(before);
    return status;
  });
}

sedum_error* sedum_session_truncate(sedum_session* session, size_t length) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Session::Lease held, lease(session));
    if (length > held->length()) {
      return fail(ErrorKind::kInvalidArgument, "a session of {} tokens cannot be cut to {}",
                  held->length(), length);
    }
    held->truncate(length);
    return {};
  });
}

sedum_error* sedum_session_set_adapter(sedum_session* session, sedum_string name) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Session::Lease held, lease(session));
    SEDUM_ASSIGN(const std::string_view given, read_text(name, "name"));
    return held->set_adapter(given);
  });
}

size_t sedum_session_length(const sedum_session* session) {
  return session == nullptr ? 0 : session->session->length();
}

size_t sedum_session_context(const sedum_session* session) {
  return session == nullptr ? 0 : session->session->context();
}

sedum_error* sedum_session_save(sedum_session* session, sedum_string path, sedum_string notes) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Session::Lease held, lease(session));
    SEDUM_ASSIGN(const std::string name, read_path(path, "path"));
    SEDUM_ASSIGN(const auto bytes, read_array(notes.data, notes.size, "notes"));
    return held->save(name, {bytes.data(), bytes.size()});
  });
}

sedum_error* sedum_session_restore(sedum_session* session, sedum_string path,
                                   sedum_buffer** notes) {
  return guarded([&]() -> Status {
    SEDUM_ASSIGN(const Session::Lease held, lease(session));
    SEDUM_ASSIGN(const std::string name, read_path(path, "path"));
    SEDUM_ASSIGN(const std::string saved, held->restore(name));
    if (notes != nullptr) *notes = make_buffer(saved);
    return {};
  });
}

sedum_error* sedum_session_read_notes(sedum_string path, sedum_buffer** notes) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(notes, "notes"));
    SEDUM_ASSIGN(const std::string name, read_path(path, "path"));
    SEDUM_ASSIGN(const std::string saved, Session::read_notes(name));
    *notes = make_buffer(saved);
    return {};
  });
}

sedum_error* sedum_session_generate(sedum_session* session, sedum_string request,
                                    sedum_reply** reply) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(session, "session"));
    SEDUM_TRY(require(reply, "reply"));
    SEDUM_ASSIGN(Session::Lease held, lease(session));
    SEDUM_ASSIGN(auto read, read_chat_request(request, *held, /*may_leave=*/false));
    SEDUM_ASSIGN(auto started, Reply::start(std::move(held), std::move(read)));
    *reply = new sedum_reply{std::move(started)};
    return {};
  });
}

sedum_error* sedum_reply_next(sedum_reply* reply, sedum_event_kind* kind, sedum_string* data) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(reply, "reply"));
    SEDUM_TRY(require(kind, "kind"));
    SEDUM_TRY(require(data, "data"));
    const std::lock_guard lock(reply->pulling);
    SEDUM_ASSIGN(Event event, reply->reply->next());
    if (reply->holders == 0) return fail(ErrorKind::kCancelled, "the reply was released");
    WrittenEvent written = write_event(std::move(event));
    reply->data = std::move(written.data);
    *kind = written.kind;
    *data = to_c(reply->data);
    return {};
  });
}

sedum_error* sedum_reply_describe(const sedum_reply* reply, sedum_buffer** json) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(reply, "reply"));
    SEDUM_TRY(require(json, "json"));
    const ReplyOrigin origin = reply->reply->origin();
    Json description{{"served_by", origin.is_cloud ? "cloud" : "device"},
                     {"model", origin.is_cloud ? Json(origin.cloud_model) : Json()},
                     {"private", origin.is_private}};
    if (origin.sent) description.update({{"sent", *origin.sent}, {"reason", origin.reason}});
    *json = make_buffer(dump_json(description));
    return {};
  });
}

void sedum_reply_cancel(sedum_reply* reply) {
  if (reply != nullptr) reply->reply->cancel();
}

void sedum_reply_retain(sedum_reply* reply) {
  if (reply != nullptr) ++reply->holders;
}

void sedum_reply_release(sedum_reply* reply) {
  if (reply == nullptr || --reply->holders > 0) return;
  reply->reply->cancel();
  reply->pulling.lock();
  reply->pulling.unlock();
  delete reply;
}

sedum_error* sedum_model_render(const sedum_model* model, sedum_string request,
                                sedum_buffer** json) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(model, "model"));
    const Model& open = model->executor->model();
    SEDUM_ASSIGN(const std::string_view text, read_text(request, "request"));
    const RequestSize size = measure_request(text);
    const std::size_t context = open.spec().context_length;
    SEDUM_ASSIGN(auto read, read_request(text, size, open));
    SEDUM_ASSIGN(PreparedRequest prepared,
                 prepare_request(*read, open, {}, {.context = context, .may_pass_context = true}));
    read.reset();
    const std::uint64_t least =
        MemoryBudget::shared().committed_bytes() +
        std::max(bytes_to_answer(*model->executor, prepared), bytes_to_prepare(size, context));
    EncodedPrompt& prompt = prepared.prompt;
    // The result is held as JSON, as text that grows, and in the caller's buffer.
    SEDUM_ASSIGN(const Reservation room,
                 Reservation::of(4 * prompt.text.size() + 48 * prompt.tokens.size()));
    for (const PlacedTile& tile : prompt.tiles) {
      std::fill_n(&prompt.tokens[tile.position], tile.rows,
                  open.attachment_processor()->token_of(*tile.attachment));
    }
    return give_json(
        {{"text", prompt.text}, {"tokens", prompt.tokens}, {"least_ceiling_bytes", least}}, json);
  });
}
