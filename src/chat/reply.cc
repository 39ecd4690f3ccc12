#include "chat/reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "chat/prefill.h"
#include "chat/privacy.h"
#include "chat/request_fit.h"

namespace sedum {
namespace {

// The drafter's tables, and the sampler's counts.
constexpr std::size_t kBytesForEachToken = 128;
// A string doubles as it grows, and at the end it is copied into JSON, written out and checked.
constexpr std::size_t kCopiesOfTheOutput = 8;
// Less than this is a small allocation, for which the ceiling has an allowance.
constexpr std::size_t kReplyReservationStep = 64 << 10;

// Copies of a row of logits that picking a token takes, beyond the two that every reply has.
std::size_t further_rows(const Request& request, bool is_constrained) {
  const Sampling& sampling = request.sampling;
  std::size_t rows = request.top_logprobs ? 2 : 0;
  if (sampling.temperature > 0 && is_constrained) rows += 1;
  if (sampling.temperature > 0 && (sampling.top_p < 1 || sampling.min_p > 0)) rows += 2;
  return rows - std::min<std::size_t>(rows, 2);
}

OutputStream::Options stream_options(const Request& request, const Settings& settings) {
  if (!request.is_chat || settings.reasoning_close.empty()) return {.stop = request.stop};
  std::string_view prompt = request.text;
  prompt = prompt.substr(0, prompt.find_last_not_of(" \n") + 1);
  // A template that turns reasoning off closes it, and a constraint then starts at once.
  if (!request.rules.allows_any_text() && prompt.ends_with(settings.reasoning_close)) {
    return {.stop = request.stop};
  }
  return {.stop = request.stop,
          .reasoning_open = settings.reasoning_open,
          .reasoning_close = settings.reasoning_close,
          .starts_in_reasoning = prompt.ends_with(settings.reasoning_open)};
}

// A context that the ceiling has shortened is all that there is room for, less what the reply
// itself takes, so running out of memory in it means that it is full. If another session holds
// state, the room may come back, and the caller must be told instead.
bool has_filled_ceiling(const Session& session) {
  const std::size_t own = session.executor().state_bytes(session.length() + kBlockPositions);
  return session.is_bound_by_ceiling() && Mapping::committed_bytes() <= own;
}

template <typename Duration>
double milliseconds(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

template <typename Duration>
double per_second(std::size_t count, Duration duration) {
  return duration.count() > 0 ? static_cast<double>(count) * 1000 / milliseconds(duration) : 0;
}

}  // namespace

Result<std::unique_ptr<Reply>> Reply::start(const std::shared_ptr<Session>& session,
                                            std::string_view request_json, Evidence* evidence) {
  const Clock::time_point started = Clock::now();
  SEDUM_ASSIGN(Session::Lease lease, Session::lease(session));
  SEDUM_ASSIGN(Request request, parse_request(request_json, session->model(), session->context(),
                                              session->private_replies(),
                                              {.asked_context = session->asked_context()}));
  if (request.needs_cloud && evidence == nullptr) {
    return fail(ErrorKind::kInvalidArgument, "`route` is \"cloud\", but no cloud is configured");
  }
  if (request.length() == 0) return fail(ErrorKind::kInvalidArgument, "the prompt is empty");
  lease->set_cache_scope(request.cache_key, request.is_private);
  SEDUM_TRY(check_request_fits(*lease, request));
  SEDUM_ASSIGN(SharedReservation room, lease->executor().reserve_for_reply());
  const Model& model = session->model();
  const OutputStream::Options stream = stream_options(request, model.settings());
  std::unique_ptr<Reply> reply(
      new Reply(std::move(lease), std::move(room), std::move(request), stream, started));
  reply->evidence_ = evidence;
  if (evidence != nullptr) {
    evidence->hidden_layers = probed_layers(model.spec());
    evidence->hidden.resize(kProbedLayers * model.spec().hidden_size());
  }
  if (Rules& rules = reply->request_.rules; rules.constrains()) {
    SEDUM_ASSIGN(reply->constraint_,
                 Constraint::create(std::move(rules), model.tokenizer(), stream,
                                    {.stop_tokens = model.settings().stop_tokens,
                                     .ignores_stop_tokens = reply->request_.ignore_eos}));
  }
  SEDUM_TRY(reply->reserve_ahead());
  return reply;
}

Reply::Reply(Session::Lease session, SharedReservation room, Request request,
             const OutputStream::Options& stream, Clock::time_point started)
    : session_(std::move(session)),
      room_(std::move(room)),
      request_(std::move(request)),
      sampler_(session_->executor().kernels(), request_.sampling, request_.seed, request_.tokens,
               request_.logit_bias),
      // A raw prompt is continued, so there the space belongs to the text. So it does to a format.
      output_({.stream = stream,
               .drops_leading_space = request_.is_chat && !request_.rules.format &&
                                      session_->model().tokenizer().strips_leading_space(),
               .may_call = !request_.rules.tools.empty()}),
      markup_(session_->model().settings().reasoning_open + ' ' +
              session_->model().settings().reasoning_close),
      logits_(session_->model().spec().vocabulary_size),
      started_(started) {}

Status Reply::reserve_ahead() {
  const std::size_t row_bytes = session_->model().spec().vocabulary_size * sizeof(float);
  const std::size_t bytes = further_rows(request_, constraint_ != nullptr) * row_bytes +
                            known_tokens() * kBytesForEachToken +
                            output_.size() * kCopiesOfTheOutput;
  return memory_.grow_to(bytes / kReplyReservationStep * kReplyReservationStep);
}

void Reply::let_go() {
  drafter_.reset();
  logits_ = std::vector<float>();
  constraint_.reset();
  memory_.shrink_to(0);
  room_.reset();
  session_.reset();
}

void Reply::abandon() {
  if (session_) finish("cancelled");
}

Result<Event> Reply::next() {
  std::deque<Event>& events = output_.events();
  while (events.empty() && !failure_) {
    const Status status = catching([&] { return advance(); });
    if (status.ok()) continue;
    if (status.error().kind == ErrorKind::kCancelled) {
      finish("cancelled");
    } else if (status.error().kind == ErrorKind::kOutOfMemory && completion_tokens_ > 0 &&
               session_ && has_filled_ceiling(*session_)) {
      finish("length");
    } else {
      failure_ = status.error();
      let_go();
    }
  }
  if (events.empty()) return *failure_;
  if (events.front().kind == Event::Kind::kDone) return events.front();
  Event event = std::move(events.front());
  events.pop_front();
  return event;
}

Status Reply::prefill() {
  const Clock::time_point start = Clock::now();
  const HiddenStates hidden =
      evidence_ == nullptr ? HiddenStates{}
                           : HiddenStates{evidence_->hidden_layers, evidence_->hidden.data()};
  Status status = catching([&] {
    return sedum::prefill(*session_, request_, {logits_, hidden, cached_tokens_}, &cancelled_);
  });
  if (status.ok()) {
    prefill_time_ = Clock::now() - start;
  } else if (!request_.tiles.empty()) {
    session_->truncate(session_->length());  // Drops the images that it did not reach.
  }
  return status;
}

// Leaves the logits that follow the last token in the current row.
Status Reply::decode() {
  if (request_.speculate && !drafter_) drafter_.emplace(request_.tokens);
  if (drafter_) {
    for (const Token token : unfed_) drafter_->add(token);
  }
  const std::size_t right = common_length(unfed_, std::span(guesses_).subspan(row_));
  guessed_tokens_ += right;
  row_ += right;
  std::vector<Token> fed = std::exchange(unfed_, {});
  fed.erase(fed.begin(), fed.begin() + static_cast<std::ptrdiff_t>(right));
  if (fed.empty()) return {};

  session_->truncate(known_tokens() - fed.size());
  // After a wrong guess, a recurrent model takes the right ones again, in the same step.
  const std::size_t rows = known_tokens() - session_->computed();
  guesses_.clear();
  if (drafter_ && rows < kFewRows) {
    guesses_ = drafter_->draft(std::min({kFewRows - rows, session_->context() - known_tokens(),
                                         request_.max_tokens - completion_tokens_ - 1}));
    fed.insert(fed.end(), guesses_.begin(), guesses_.end());
  }
  row_ = 0;
  const std::size_t width = session_->model().spec().vocabulary_size;
  const std::size_t size = (guesses_.size() + 1) * width;
  // All at once, since growing would hold two copies for a moment.
  if (size > logits_.capacity()) logits_.reserve(kFewRows * width);
  logits_.resize(std::max(size, logits_.size()));
  return session_->feed(fed, std::span(logits_).first(size), &cancelled_);
}

Status Reply::advance() {
  if (is_set(&cancelled_)) return fail(ErrorKind::kCancelled, "cancelled");
  SEDUM_TRY(reserve_ahead());
  const Clock::time_point start = Clock::now();
  const std::optional<Token> forced = constraint_ ? constraint_->forced() : std::nullopt;
  // Forced tokens need no logits, so a run of them waits to be fed in one step.
  if (completion_tokens_ == 0) {
    SEDUM_TRY(prefill());
  } else if (!forced || request_.top_logprobs) {
    SEDUM_TRY(decode());
  }
  if (const bool is_empty = constraint_ && constraint_->is_over();
      is_empty || request_.max_tokens == 0) {
    finish(is_empty ? "stop" : "length");
    return {};
  }

  const std::size_t width = session_->model().spec().vocabulary_size;
  SEDUM_ASSIGN(const Token token, pick(std::span(logits_).subspan(row_ * width, width), forced));
  unfed_.push_back(token);
  SEDUM_ASSIGN(const bool ended, take(token));
  if (completion_tokens_++ > 0) {
    decode_time_ += Clock::now() - start;
  } else {
    first_token_time_ = Clock::now() - started_;
  }

  if (ended || output_.has_met_stop_string()) {
    finish("stop");
  } else if (completion_tokens_ == request_.max_tokens || known_tokens() > session_->context()) {
    finish("length");
  }
  return {};
}

Result<Token> Reply::pick(std::span<float> logits, std::optional<Token> forced) {
  std::vector<float> original;
  if (request_.top_logprobs) original.assign(logits.begin(), logits.end());
  std::optional<Token> token = forced;
  if (forced) {
    sampler_.count(*forced);
    ++forced_tokens_;
  } else {
    Sampler::Filter allows;
    if (constraint_) allows = [&](Token candidate) { return constraint_->allows(candidate); };
    if (evidence_ != nullptr) evidence_->add(session_->executor().kernels(), logits, allows);
    token = allows ? sampler_.pick(logits, allows) : sampler_.pick(logits);
  }
  if (!token) {
    return fail(ErrorKind::kInvalidArgument, "the model has no token that the grammar allows next");
  }
  if (request_.top_logprobs) report_logprobs(original, *token);
  return *token;
}

void Reply::report_logprobs(std::span<const float> logits, Token token) {
  const Model& model = session_->model();
  const auto [shift, best] =
      log_probabilities(session_->executor().kernels(), logits, *request_.top_logprobs);
  const auto describe = [&](Scored scored) {
    const std::string_view piece = model.tokenizer().piece(scored.token);
    return Json{{"token", piece},
                {"bytes", std::vector<std::uint8_t>(piece.begin(), piece.end())},
                {"id", scored.token},
                {"logprob", scored.score}};
  };
  Json event = describe({logits[token] + shift, token});
  Json& rivals = event["top_logprobs"] = Json::array();
  for (const Scored& rival : best) rivals.push_back(describe(rival));
  output_.add({Event::Kind::kLogprobs, dump_json(event)});
}

// Gives whether the token ends the reply.
Result<bool> Reply::take(Token token) {
  if (constraint_) {
    std::vector<AnswerPart> parts;
    SEDUM_TRY(constraint_->take(token, parts));
    for (const AnswerPart& part : parts) output_.add(part);
    return constraint_->is_over();
  }
  const Model& model = session_->model();
  if (!request_.ignore_eos && std::ranges::count(model.settings().stop_tokens, token) > 0)
    return true;
  output_.add(
      {AnswerPart::Kind::kText, std::string(spoken_text(model.tokenizer(), token, markup_))});
  return false;
}

Status Reply::check_answer(const Json& done) const {
  Status status = catching([&] { return request_.answer_check.check(done); });
  if (status.ok() || !output_.has_met_stop_string()) return status;
  return about("a `stop` string ended the reply too soon", status.error());
}

void Reply::finish(std::string_view reason) {
  std::vector<AnswerPart> parts;
  if (constraint_) constraint_->finish(parts);
  constraint_.reset();  // The validator takes its room.
  for (const AnswerPart& part : parts) output_.add(part);
  if (evidence_ != nullptr) evidence_->has_broken_call = output_.is_in_call();
  Json done = output_.finish();
  if (request_.is_private)
    remember_private_reply(done, request_.cache_key, session_->private_replies());
  if (reason == "stop" && !done["tool_calls"].empty()) reason = "tool_calls";

  const std::size_t prompt_tokens = request_.tokens.size();
  const std::size_t decoded = std::max<std::size_t>(completion_tokens_, 1) - 1;
  done.update(Json{{"finish_reason", reason},
                   {"context_full", reason == "length" && completion_tokens_ < request_.max_tokens},
                   {"dropped_messages", request_.dropped_messages},
                   {"private", request_.is_private},
                   {"seed", request_.seed},
                   {"usage",
                    {{"prompt_tokens", prompt_tokens},
                     {"cached_tokens", cached_tokens_},
                     {"completion_tokens", completion_tokens_},
                     {"guessed_tokens", guessed_tokens_},
                     {"forced_tokens", forced_tokens_}}},
                   {"timings",
                    {{"first_token_ms", milliseconds(first_token_time_)},
                     {"prefill_ms", milliseconds(prefill_time_)},
                     {"prefill_tps", per_second(prompt_tokens - cached_tokens_, prefill_time_)},
                     {"decode_tps", per_second(decoded, decode_time_)}}},
                   {"backend", session_->executor().backend_name()},
                   {"route",
                    {{"served_by", "device"},
                     {"confidence", nullptr},
                     {"reason", "no cloud is configured"},
                     {"code", "no_cloud"}}}});
  if (const Status status = check_answer(done); status.ok()) {
    output_.add({Event::Kind::kDone, dump_json(done)});
  } else {
    failure_ = status.error();
  }
  // Drops any guesses that are left.
  if (completion_tokens_ > 0) {
    const std::size_t right = common_length(unfed_, std::span(guesses_).subspan(row_));
    const std::size_t fed = known_tokens() - unfed_.size() + right;
    session_->truncate(std::min(fed, known_tokens() - 1));
  }
  // For other sessions. Where a state cannot go back, the landmarks serve them better.
  if (session_->model().spec().can_rewind_within(session_->context())) {
    session_->keep_snapshot(session_->computed(), Session::Keeper::kSession);
  }
  let_go();
}

}  // namespace sedum
