#include "server/completion.h"

#include <random>

#include "server/watchdog.h"

namespace sedum::server {

// A call's id is random, and does not matter once it has been sent.
void CompletionJob::Progress::add(const Event& event) {
  ++events;
  const std::hash<std::string_view> hash_of;
  const bool is_call = event.kind == EventKind::kToolCall;
  hash = hash * 31 +
         (is_call ? hash_of(parse<ToolCallDelta>(event.data).arguments) : hash_of(event.data));
}

CompletionJob::CompletionJob(Resources& resources, std::unique_ptr<Dialect> dialect,
                             RequestBody body, std::string bearer_token,
                             std::function<bool()> is_abandoned)
    : resources_(resources),
      options_(resources.options),
      dialect_(std::move(dialect)),
      body_(std::move(body)),
      bearer_token_(std::move(bearer_token)),
      is_abandoned_(std::move(is_abandoned)),
      own_seed_(std::random_device()()) {}

CompletionJob::~CompletionJob() {
  try {
    let_model_go();
  } catch (const std::exception&) {
    session_.reset();  // There was no memory to keep it for the next turn.
  }
}

void CompletionJob::read_body() {
  memory_.resize(body_.parsing_bytes());
  request_ = dialect_->read(body_.parse(), {bearer_token_, resources_.private_history});
  has_request_ = true;
  for (const NamedAdapter& adapter : options_.adapters) {
    if (adapter.id == request_.model || adapter.id == without_latest(request_.model))
      request_.adapter = adapter.id;
  }
  if (request_.endpoint == Endpoint::kChat) {
    memory_.resize(request_.text.capacity() +
                   2 * request_.conversation.parts.capacity() * sizeof(std::size_t));
  }
}

Capabilities CompletionJob::needs() const {
  return {.task = Task::kChat,
          .takes_messages = request_.endpoint == Endpoint::kChat,
          .takes_images = request_.has_images,
          .takes_sound = request_.has_sound};
}

void CompletionJob::start() {
  resources_.refuse_if_never_fits(body_, Task::kChat);
  // Without a ceiling, a bad request need not queue, and opening a model need not take a slot.
  if (options_.memory_ceiling == 0) {
    read_body();
    resources_.open_model(request_.model, needs());
  }
  slot_ = resources_.slots.take(is_abandoned_);
  retry_until_it_fits([] {});
}

void CompletionJob::retry_until_it_fits(const std::function<void()>& attempt) {
  try {
    return resources_.retry_until_it_fits(*slot_, is_abandoned_, [&] { try_once(attempt); });
  } catch (const Exception& error) {
    if (error.kind() != SEDUM_ERROR_OUT_OF_MEMORY) throw;
    if (!has_begun_) throw resources_.refusal_of_body(error, body_, Task::kChat);
    if (options_.context != 0) throw;
  }
  // Even alone, the reply outgrew the ceiling before its context was full, as a grammar or
  // log-probabilities can make it. A session whose context the ceiling sets ends it with `length`.
  resources_.slots.wait_until_alone(*slot_, is_abandoned_);
  may_fill_ceiling_ = true;
  resources_.retry_until_it_fits(*slot_, is_abandoned_, [&] { try_once(attempt); });
}

void CompletionJob::try_once(const std::function<void()>& attempt) {
  try {
    acquire();
    attempt();
  } catch (const Exception& error) {
    // Dropping a session that this attempt made would pass for having made room.
    const bool is_new = session_ && session_->last_used == Clock::time_point();
    if (is_new && error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) session_->has_served = false;
    release();
    dialect_->forget();
    throw;
  } catch (...) {
    release();
    throw;
  }
}

void CompletionJob::acquire() {
  if (reply_) return;
  if (!has_request_) read_body();
  slot_->model = resources_.open_model(request_.model, needs());
  if (request_.only_opens_model) return;
  // No token is shorter than a byte. A reply with no limit is given room for a long answer.
  constexpr std::size_t kUsualReplyTokens = 2048;
  const std::size_t tokens = std::max(body_.size(), request_.text.size()) +
                             request_.max_tokens.value_or(kUsualReplyTokens);
  session_ = may_fill_ceiling_
                 ? CachedSession{.model = slot_->model, .session = Session(slot_->model->model)}
                 : resources_.open_session(slot_->model, request_.conversation, tokens);
  if (!request_.conversation.is_single_use) ++resources_.sessions_in_use;
  set_reply(generate());
}

void CompletionJob::release() {
  set_reply(std::nullopt);
  if (session_) {
    if (!request_.conversation.is_single_use) --resources_.sessions_in_use;
    if (session_->has_served && !may_fill_ceiling_) resources_.sessions.keep(*std::move(session_));
    session_.reset();
  }
  std::string().swap(request_.text);
  std::vector<Json>().swap(request_.prompts);
  request_.conversation = {};
  has_request_ = false;
  memory_.resize(0);
}

void CompletionJob::let_model_go() {
  release();
  if (!slot_ || !slot_->model) return;
  const std::string id = std::exchange(slot_->model, nullptr)->id;
  if (request_.keep_alive) resources_.close_after(id, *request_.keep_alive);
}

void CompletionJob::set_reply(std::optional<Reply> reply) {
  const std::lock_guard lock(reply_mutex_);
  reply_ = std::move(reply);
}

Reply CompletionJob::generate() {
  // The server's own route must not send a request to a cloud that lacks its adapter.
  const bool stays = !request_.adapter.empty() && request_.route.empty();
  const std::string route = stays ? "local" : choose_route(request_.route, options_);
  // A cloud is not sent a seed that the client did not give, since some refuse one.
  const bool may_leave =
      options_.has_cloud && route != "local" && !request_.conversation.is_private;
  if (!request_.seed && !may_leave) request_.seed = own_seed_;
  try {
    return generate_by(route);
  } catch (const Exception& error) {
    // The server's own "cloud" is only for the requests that can go there.
    if (request_.route.empty() && route == "cloud" && param_at_fault(error) == "route")
      return generate_by("");
    if (error.kind() != SEDUM_ERROR_CONTEXT_FULL) throw;
    throw resources_.explain_full_context(error, *slot_->model);
  }
}

Reply CompletionJob::generate_by(const std::string& route) {
  Session& session = session_->session;
  const std::string_view request = request_.for_choice(choice_, route);
  if (!options_.router) return session.generate(request);
  const bool is_judged = route != "local" && route != "cloud" && !request_.conversation.is_private;
  if (const auto& setup = slot_->model->router_setup; setup && (is_judged || !options_.has_cloud))
    setup->finish(is_abandoned_);
  // The router sends out what has no room on the device. First see whether room could be made.
  if (options_.has_cloud && route != "local" && route != "cloud" &&
      resources_.could_free_more(*slot_)) {
    try {
      const Reply trial = session.generate(request);
    } catch (const Exception& error) {
      const bool is_short = error.kind() == SEDUM_ERROR_OUT_OF_MEMORY;
      if (is_short && !resources_.could_never_fit(error, slot_->model.get())) throw;
    }
  }
  return options_.router->generate(session, request);
}

// Ends a long step early. The thread that pulls the reply then finds out why.
void CompletionJob::cancel_if_abandoned() {
  const std::lock_guard lock(reply_mutex_);
  if (reply_ && (is_abandoned_() || session_->model->file.has_changed())) reply_->cancel();
}

Event CompletionJob::next_event() {
  const Event event = reply_->next();
  session_->model->check_unchanged();
  if (is_abandoned_()) throw ApiError::client_gone();
  return event;
}

void CompletionJob::run_choice(ResponseWriter& response) {
  constexpr std::size_t kEventsBetweenChecks = 16;
  if (!has_started_choice_) {
    response.start_choice(choice_, session_->model->model);
    has_started_choice_ = true;
    // With no cloud, a stream can say at once who answers.
    if (!options_.has_cloud) response.set_origin(parse<ReplyOrigin>(reply_->describe()));
  }
  bool needs_origin = delivered_.events == 0;
  for (Progress pulled;;) {
    if (pulled.events % kEventsBetweenChecks == 0) resources_.make_room_to_grow(*session_->model);
    const Event event = next_event();
    if (pulled.events == 0) claim_session();
    pulled.add(event);
    if (pulled.events <= delivered_.events) {
      const bool has_caught_up =
          pulled.events == delivered_.events || event.kind == EventKind::kDone;
      if (has_caught_up && pulled != delivered_) {
        throw ApiError(503,
                       "the reply ran out of memory, and came out differently when it was "
                       "begun again; ask again",
                       "reply_interrupted");
      }
      needs_origin = event.kind == EventKind::kRestart;
      continue;
    }
    const bool restarts = event.kind == EventKind::kRestart;
    if (needs_origin || restarts || event.kind == EventKind::kDone)
      response.set_origin(parse<ReplyOrigin>(reply_->describe()));
    needs_origin = restarts;
    if (options_.router && request_.conversation.is_private) private_reply_.add(event);
    if (event.kind == EventKind::kDone) return finish_choice(response, event);
    response.add(event);
    delivered_ = pulled;
  }
}

// From its first event on, the session holds this conversation, and older ones may go.
void CompletionJob::claim_session() {
  const bool was_private = session_->conversation.is_private;
  session_->conversation = request_.conversation;
  session_->conversation.is_private |= was_private;
  session_->has_served = true;
  has_begun_ = true;
  resources_.sessions.keep_at_most(options_.parallel - resources_.sessions_in_use);
}

// A client may send its next turn as soon as it sees this one end, so the session is put back
// first.
void CompletionJob::finish_choice(ResponseWriter& response, const Event& done) {
  const std::string data(done.data);
  set_reply(std::nullopt);
  is_finished_ = ++choice_ == request_.choices;
  has_started_choice_ = false;
  delivered_ = {};
  if (is_finished_) release();
  response.add({EventKind::kDone, data});
}

void CompletionJob::run_choices(ResponseWriter& response) {
  while (true) {
    run_choice(response);
    if (is_finished_) return;
    set_reply(generate());
  }
}

ReservedText CompletionJob::whole() {
  if (request_.only_opens_model) {
    let_model_go();
    return {MemoryReservation(), dump(dialect_->model_opened(request_))};
  }
  const Watchdog watchdog([&] { cancel_if_abandoned(); });
  std::optional<ReservedText> answer;
  retry_until_it_fits([&] {
    try {
      const auto response = dialect_->respond({request_, *slot_->model});
      run_choices(*response);
      answer = response->finish();
    } catch (...) {
      // Nothing has been sent, so another attempt starts from the beginning.
      choice_ = 0;
      has_started_choice_ = false;
      delivered_ = {};
      throw;
    }
  });
  let_model_go();
  return *std::move(answer);
}

void CompletionJob::stream(const std::function<bool(std::string_view)>& write) {
  std::mutex writing;
  Clock::time_point last_write = Clock::now();
  bool is_stalled = false;  // A client that has stopped reading must not keep its slot.
  const auto send_text = [&](std::string_view text) {
    const std::lock_guard lock(writing);
    is_stalled = is_stalled || !write(text);
    last_write = Clock::now();
    return !is_stalled;
  };
  const auto send = [&](const std::string& text) {
    if (!send_text(text)) throw ApiError(400, "the client has gone");
  };
  const auto ping_if_silent = [&] {
    std::unique_lock lock(writing);
    const bool is_due = Clock::now() - last_write >= std::chrono::seconds(options_.ping_seconds);
    lock.unlock();
    if (options_.ping_seconds > 0 && is_due && !dialect_->ping().empty())
      send_text(dialect_->ping());
  };

  std::string last;
  std::unique_ptr<ResponseWriter> response = dialect_->respond({request_, *slot_->model, send});
  try {
    const Watchdog watchdog([&] {
      cancel_if_abandoned();
      ping_if_silent();
    });
    retry_until_it_fits([&] { run_choices(*response); });
    last = response->finish().text;
  } catch (const std::exception& exception) {
    private_reply_.finish();
    last = response->failure(ApiError::from(exception));
  }
  response.reset();
  dialect_->forget();
  let_model_go();
  slot_.reset();
  send_text(last);
}

}  // namespace sedum::server
