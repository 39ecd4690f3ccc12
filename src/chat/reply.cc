#include "chat/reply.h"

#include <algorithm>
#include <map>

#include "chat/call_check.h"
#include "chat/request_fit.h"

namespace sedum {
namespace {

// A string doubles as it grows, and at the end it is copied into JSON, written out and checked.
constexpr std::size_t kCopiesOfTheOutput = 8;
// Less than this is a small allocation, which the ceiling leaves room for anyway.
constexpr std::size_t kReplyReservationStep = 64 << 10;
// Stopping for a snapshot costs a pass over the weights, which is more than this many tokens do.
constexpr std::size_t kLeastGain = 8;

// Copies of a row of logits that picking a token takes, beyond the two that every reply has.
std::size_t further_rows(const PreparedRequest& request, bool is_constrained) {
  const Sampling& sampling = request.options.sampling;
  std::size_t rows = request.options.top_logprobs ? 2 : 0;
  if (sampling.temperature > 0 && is_constrained) rows += 1;
  if (sampling.temperature > 0 && (sampling.top_p < 1 || sampling.min_p > 0)) rows += 2;
  return rows - std::min<std::size_t>(rows, 2);
}

OutputStream::Options stream_options(const PreparedRequest& request, const Settings& settings) {
  OutputStream::Options options{.stop = request.options.stop, .markup = request.markup};
  if (!request.is_chat || settings.reasoning_close.empty()) return options;
  std::string_view prompt = request.prompt.text;
  prompt = prompt.substr(0, prompt.find_last_not_of(" \n") + 1);
  // A template that turns reasoning off closes it, and a constraint then starts at once.
  if (!request.rules.allows_any_text() && prompt.ends_with(settings.reasoning_close))
    return options;
  options.reasoning_open = settings.reasoning_open;
  options.reasoning_close = settings.reasoning_close;
  options.starts_in_reasoning = prompt.ends_with(settings.reasoning_open);
  return options;
}

// A context that the ceiling has shortened is all that there is room for, less what the reply
// itself takes, so running out of memory in it means that it is full. If another session holds
// state, the room may come back, and the caller must be told instead.
bool has_filled_ceiling(const Session& session) {
  const std::uint64_t own = session.executor().state_bytes(session.length() + kBlockPositions);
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

Result<std::unique_ptr<Reply>> Reply::start(Session::Lease lease,
                                            std::shared_ptr<const ChatRequest> given,
                                            Evidence* evidence) {
  // prepare_request refuses a private one for being private, since adding a cloud would not help.
  const bool lacks_cloud = given->route == RoutePolicy::kCloud && evidence == nullptr;
  if (lacks_cloud && !given->is_private(lease->private_replies()))
    return fail(ErrorKind::kInvalidArgument, "`route` is \"cloud\", but no cloud is configured");
  const Clock::time_point started = given->received;
  const RequestSize size = given->size;
  const Model& model = lease->model();
  Result<PreparedRequest> prepared = prepare_request(*given, model, lease->private_replies(),
                                                     {.context = lease->context(),
                                                      .asked_context = lease->asked_context(),
                                                      .wants_branch_points = true});
  given.reset();
  if (!prepared.ok()) return with_ceiling_for_all_stages(prepared.error(), *lease, size);
  PreparedRequest& request = *prepared;
  if (request.prompt.length() == 0) return fail(ErrorKind::kInvalidArgument, "the prompt is empty");
  SEDUM_TRY(lease->set_adapter(request.options.adapter));
  lease->set_cache_scope(request.options.cache_key, request.is_private);
  if (const Status fits = check_request_fits(*lease, request); !fits.ok()) {
    // A higher ceiling would lengthen the context, and so the part of the conversation that is
    // kept.
    const bool would_grow = request.dropped_messages > 0 && lease->is_bound_by_ceiling();
    return would_grow ? with_ceiling_for_all_stages(fits.error(), *lease, size) : fits.error();
  }
  SEDUM_ASSIGN(SharedReservation room, lease->executor().reserve_for_reply());
  std::unique_ptr<Reply> reply(
      new Reply(std::move(lease), std::move(room), std::move(request), started));
  if (kHasRouting && evidence != nullptr)
    reply->recorder_.emplace(*evidence, model.spec(), reply->session_->executor().kernels());
  SEDUM_TRY(reply->begin_attempt(std::move(reply->request_.rules)));
  SEDUM_TRY(reply->reserve_ahead());
  return reply;
}

Reply::Reply(Session::Lease session, SharedReservation room, PreparedRequest request,
             Clock::time_point started)
    : session_(std::move(session)),
      room_(std::move(room)),
      request_(std::move(request)),
      stream_(stream_options(request_, session_->model().settings())),
      attempts_(kHasConstraints ? Attempts::for_request(request_) : std::nullopt),
      markup_(session_->model().settings().reasoning_open + ' ' +
              session_->model().settings().reasoning_close),
      logits_(session_->model().spec().vocabulary_size),
      started_(started) {
  // A marker that is a control token must be seen, or the call after it would pass for text.
  for (const std::string& marker : request_.markup) markup_ += ' ' + marker;
}

Status Reply::begin_attempt(Rules rules) {
  const Model& model = session_->model();
  const GenerationOptions& options = request_.options;
  sampler_.emplace(session_->executor().kernels(),
                   attempts_ ? attempts_->sampling(options.sampling) : options.sampling,
                   options.seed + (attempts_ ? attempts_->retries() : 0), request_.prompt.tokens,
                   options.logit_bias);
  // Where a text is continued, the space belongs to it. So it does to a format.
  const bool starts_text = request_.is_chat && !request_.continues_message && !rules.format;
  output_ =
      ReplyOutput({.stream = stream_,
                   .drops_leading_space = starts_text && model.tokenizer().strips_leading_space(),
                   .may_call = !rules.tools.empty() || !request_.markup.empty()});
  if (!rules.constrains()) return {};
  SEDUM_ASSIGN(constraint_, Constraint::create(std::move(rules), model.tokenizer(), stream_,
                                               {.stop_tokens = model.settings().stop_tokens,
                                                .ignores_stop_tokens = options.ignore_eos}));
  return {};
}

// Reads again the tokens that the caller already has, to be where it was after them.
Status Reply::retry() {
  if (attempts_->has_declined() && request_.prompt_without_tools) {
    request_.prompt = *std::exchange(request_.prompt_without_tools, {});
    request_.system_tokens = 0;
    request_.branch_points.clear();
  }
  SEDUM_TRY(begin_attempt(attempts_->rules()));
  const std::vector<Token>& kept = attempts_->tokens();
  for (const Token token : kept) {
    sampler_->count(token);
    SEDUM_TRY(take(token));
  }
  output_.events().clear();
  if (recorder_ && kept.empty()) recorder_->forget_answer();
  const std::size_t fed =
      std::min(completion_tokens_ - unfed_.size(), std::max<std::size_t>(kept.size(), 1) - 1);
  unfed_.assign(kept.begin() + static_cast<std::ptrdiff_t>(fed), kept.end());
  completion_tokens_ = kept.size();
  accepted_draft_tokens_ = forced_tokens_ = row_ = 0;
  draft_.clear();
  speculation_.reset();
  logits_.resize(session_->model().spec().vocabulary_size);
  decode_time_ = {};
  return {};
}

Status Reply::reserve_ahead() {
  const std::size_t row_bytes = session_->model().spec().vocabulary_size * sizeof(float);
  const std::size_t bytes = further_rows(request_, constraint_ != nullptr) * row_bytes +
                            known_tokens() * kReplyBytesPerToken +
                            output_.size() * kCopiesOfTheOutput;
  return memory_.grow_to(bytes / kReplyReservationStep * kReplyReservationStep);
}

void Reply::release() {
  speculation_.reset();
  logits_ = std::vector<float>();
  constraint_.reset();
  attempts_.reset();
  // A result has still to be written out for the caller, so its share lasts as long as this does.
  memory_.shrink_to(output_.size() * kCopiesOfTheOutput / kReplyReservationStep *
                    kReplyReservationStep);
  room_.reset();
  session_.reset();
}

void Reply::abandon() {
  if (session_) finish(FinishReason::kCancelled);
}

Result<Event> Reply::next() {
  std::deque<Event>& events = output_.events();
  while ((events.empty() || (attempts_ && attempts_->is_holding())) && !failure_) {
    const Status status = catching([&] { return advance(); });
    if (status.ok()) continue;
    if (status.error().kind == ErrorKind::kCancelled) {
      finish(FinishReason::kCancelled);
    } else if (status.error().kind == ErrorKind::kOutOfMemory && completion_tokens_ > 0 &&
               session_ && has_filled_ceiling(*session_)) {
      finish(FinishReason::kLength);
    } else {
      if (attempts_ && attempts_->is_holding()) events.clear();
      failure_ = status.error();
      release();
    }
  }
  if (events.empty()) return *failure_;
  return take_event(events);
}

Status Reply::prefill() {
  const Clock::time_point start = Clock::now();
  Status status = catching([&] { return feed_prompt(); });
  if (status.ok()) {
    prefill_time_ += Clock::now() - start;
  } else if (!request_.prompt.tiles.empty()) {
    session_->truncate(session_->length());  // Drops the attachments that it did not reach.
  }
  return status;
}

// Brings the session to the end of the prompt, computing only what nothing has computed yet, and
// leaves snapshots on the way.
Status Reply::feed_prompt() {
  Session& session = *session_;
  const std::span<const Token> prompt = request_.prompt.tokens;
  // The last token is always fed, because its logits are needed.
  const std::size_t shared =
      session.start_from(prompt.first(prompt.size() - 1), request_.prompt.tiles);
  const std::size_t cached = session.computed();
  if (!attempts_ || attempts_->retries() == 0 || attempts_->has_declined()) cached_tokens_ = cached;
  SEDUM_TRY(session.check_room_for(prompt.size()));

  const ModelSpec& spec = session.model().spec();
  std::map<std::size_t, Session::Keeper> snapshots;
  if (!spec.can_rewind_within(session.context())) {
    for (const std::size_t place : request_.branch_points)
      snapshots[place] = Session::Keeper::kSession;
    // Where one request has branched, the next may well.
    if (shared > cached) snapshots[shared] = Session::Keeper::kSession;
  }
  if (request_.system_tokens >= kLeastGain)
    snapshots[request_.system_tokens] = Session::Keeper::kModel;

  std::map<std::size_t, Session::Keeper> afterwards;
  for (const auto& [place, keeper] : snapshots) {
    // If the state can still go back there at the end of the prompt, prefill need not stop for it.
    const bool in_last_step = prompt.size() - place <= session.executor().max_rows() / 2;
    const bool stays_in_reach =
        prompt.size() <= spec.lossless_length() || (spec.recurrent_states.empty() && in_last_step);
    const std::size_t here = session.computed();
    if (stays_in_reach && place >= here) {
      afterwards[place] = keeper;
      continue;
    }
    const bool is_near = place >= here && place < here + kLeastGain;
    if (place > here && !is_near)
      SEDUM_TRY(session.feed(prompt.subspan(here, place - here), {}, &cancelled_));
    session.keep_snapshot(std::min(place, session.computed()), keeper);
  }
  const HiddenStates hidden = recorder_ ? recorder_->watch(1) : HiddenStates{};
  SEDUM_TRY(session.feed(prompt.subspan(session.computed()), logits_, &cancelled_, hidden));
  if (recorder_) recorder_->add_prompt();
  for (const auto& [place, keeper] : afterwards) session.keep_snapshot(place, keeper);
  return {};
}

// Leaves the logits that follow the last token in the current row.
Status Reply::decode() {
  if (request_.options.speculate && !speculation_)
    speculation_.emplace(*session_, request_.prompt.tokens);
  if (speculation_) {
    for (const Token token : unfed_) speculation_->add(token);
  }
  const std::size_t accepted = common_length(unfed_, std::span(draft_).subspan(row_));
  accepted_draft_tokens_ += accepted;
  row_ += accepted;
  std::vector<Token> fed = std::exchange(unfed_, {});
  fed.erase(fed.begin(), fed.begin() + static_cast<std::ptrdiff_t>(accepted));
  if (fed.empty()) return {};

  session_->truncate(known_tokens() - fed.size());
  // After a rejected draft token, a recurrent model takes the accepted ones again, in the same
  // step.
  const std::size_t rows = known_tokens() - session_->computed();
  draft_.clear();
  if (speculation_ && rows < kMaxGemvRows) {
    const std::size_t most = std::min({kMaxGemvRows - rows, session_->context() - known_tokens(),
                                       request_.options.max_tokens - completion_tokens_ - 1});
    draft_ = speculation_->draft(most, *sampler_, &cancelled_);
    fed.insert(fed.end(), draft_.begin(), draft_.end());
  }
  row_ = 0;
  const std::size_t width = session_->model().spec().vocabulary_size;
  const std::size_t size = (draft_.size() + 1) * width;
  // All at once, since growing would hold two copies for a moment.
  if (size > logits_.capacity()) logits_.reserve(kMaxGemvRows * width);
  logits_.resize(std::max(size, logits_.size()));
  const Clock::time_point start = Clock::now();
  const HiddenStates for_draft = speculation_ ? speculation_->watch(draft_) : HiddenStates{};
  Status status =
      session_->feed(fed, std::span(logits_).first(size), &cancelled_,
                     records_answer() ? recorder_->watch(draft_.size() + 1) : for_draft);
  if (records_answer()) recorder_->copy_last_layer(for_draft);
  if (speculation_)
    speculation_->record_step(rows + draft_.size(), milliseconds(Clock::now() - start) / 1000);
  return status;
}

Status Reply::advance() {
  if (is_set(&cancelled_)) return fail(ErrorKind::kCancelled, "cancelled");
  SEDUM_TRY(reserve_ahead());
  const Clock::time_point start = Clock::now();
  const std::optional<Token> forced = constraint_ ? constraint_->forced() : std::nullopt;
  // Forced tokens need no logits, so a run of them waits to be fed in one step.
  if (completion_tokens_ == 0) {
    SEDUM_TRY(prefill());
  } else if (!forced || request_.options.top_logprobs) {
    SEDUM_TRY(decode());
  }
  if (const bool is_empty = constraint_ && constraint_->is_over();
      is_empty || request_.options.max_tokens == 0) {
    finish(is_empty ? FinishReason::kStop : FinishReason::kLength);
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

  if (attempts_) attempts_->add(token, output_.events());
  if (ended || output_.has_met_stop_string()) return finish_or_retry();
  if (completion_tokens_ == request_.options.max_tokens || known_tokens() > session_->context())
    finish(FinishReason::kLength);
  return {};
}

void Reply::record_token(std::span<const float> logits, const Sampler::Filter& allows) {
  if (!output_.is_reasoning()) return recorder_->add_token(row_, logits, allows);
  recorder_->forget_answer();  // The tokens that opened the reasoning.
  ++recorder_->evidence().reasoning_tokens;
}

Result<Token> Reply::pick(std::span<float> logits, std::optional<Token> forced) {
  std::vector<float> original;
  if (request_.options.top_logprobs) original.assign(logits.begin(), logits.end());
  std::optional<Token> token = forced;
  if (forced) {
    sampler_->count(*forced);
    ++forced_tokens_;
  } else {
    Sampler::Filter allows;
    if (constraint_ || (attempts_ && attempts_->forbids_any())) {
      allows = [&](Token candidate) {
        return !(attempts_ && attempts_->forbids(candidate)) &&
               (!constraint_ || constraint_->allows(candidate));
      };
    }
    if (records_answer()) record_token(logits, allows);
    token = allows ? sampler_->pick(logits, allows) : sampler_->pick(logits);
  }
  if (!token) {
    return fail(ErrorKind::kInvalidArgument, "the model has no token that the grammar allows next");
  }
  if (request_.options.top_logprobs) report_logprobs(original, *token);
  return *token;
}

void Reply::report_logprobs(std::span<const float> logits, Token token) {
  const Model& model = session_->model();
  const auto [shift, best] =
      log_probabilities(session_->executor().kernels(), logits, *request_.options.top_logprobs);
  const auto entry_for = [&](Scored scored) {
    const std::string_view piece = model.tokenizer().piece(scored.token);
    return Logprobs::Entry{.text = std::string(piece),
                           .bytes = {piece.begin(), piece.end()},
                           .id = scored.token,
                           .logprob = scored.score};
  };
  Logprobs logprobs{.chosen = entry_for({logits[token] + shift, token})};
  for (const Scored& scored : best) logprobs.top.push_back(entry_for(scored));
  output_.add(boxed(std::move(logprobs)));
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
  if (!request_.options.ignore_eos && std::ranges::count(model.settings().stop_tokens, token) > 0)
    return true;
  output_.add(
      {AnswerPart::Kind::kText, std::string(visible_text(model.tokenizer(), token, markup_))});
  return false;
}

Status Reply::check_answer(const Answer& answer) const {
  Status status = catching([&] { return request_.answer_check.check(answer); });
  if (status.ok() || answer.stop_string.empty()) return status;
  return about("a `stop` string ended the reply too soon", status.error());
}

Answer Reply::close_answer(FinishReason reason) {
  std::vector<AnswerPart> parts;
  if (constraint_) constraint_->finish(parts);
  constraint_.reset();  // The validator takes its room.
  for (const AnswerPart& part : parts) output_.add(part);
  if (recorder_) recorder_->evidence().has_broken_call = output_.is_in_call();
  Answer answer = output_.finish();
  const bool has_called = reason == FinishReason::kStop && !answer.calls.empty();
  answer.finish_reason = has_called ? FinishReason::kToolCalls : reason;
  if (std::ranges::count(request_.options.stop, answer.stop_string) == 0)
    answer.stop_string.clear();
  return answer;
}

Status Reply::check_calls() {
  draft_.clear();
  row_ = 0;
  session_->truncate(known_tokens() - unfed_.size());
  const std::span logits = std::span(logits_).first(session_->model().spec().vocabulary_size);
  return check_call(*session_, unfed_, logits, &cancelled_, recorder_->evidence());
}

Status Reply::finish_or_retry() {
  Answer answer = close_answer(FinishReason::kStop);
  const Status validation = check_answer(answer);
  const bool is_stopped = !answer.stop_string.empty();  // By the request's own.
  if (kHasConstraints && attempts_ && !is_stopped &&
      attempts_->rejects(answer, validation, output_.has_met_stop_string())) {
    return retry();
  }
  if (kHasRouting && recorder_ && recorder_->evidence().wants_check && !answer.calls.empty()) {
    // The call is whole, so it is given even if it could not be checked.
    std::ignore = catching([&] { return check_calls(); });
  }
  conclude(std::move(answer), validation);
  return {};
}

void Reply::finish(FinishReason reason) {
  Answer answer = close_answer(reason);
  const Status validation = check_answer(answer);
  conclude(std::move(answer), validation);
}

void Reply::conclude(Answer answer, const Status& validation) {
  const FinishReason reason = answer.finish_reason;
  if (request_.is_private) {
    PrivateReplies& replies = session_->private_replies();
    replies.add(request_.options.cache_key, answer.text);
    for (const Answer::Call& call : answer.calls) replies.add(request_.options.cache_key, call.id);
  }

  const std::size_t prompt_tokens = request_.prompt.tokens.size();
  const std::size_t decoded = std::max<std::size_t>(completion_tokens_, 1) - 1;
  if (validation.ok()) {
    output_.add(
        boxed(ChatResult{.answer = std::move(answer),
                         .is_context_full = reason == FinishReason::kLength &&
                                            completion_tokens_ < request_.options.max_tokens,
                         .dropped_messages = request_.dropped_messages,
                         .is_private = request_.is_private,
                         .seed = request_.options.seed,
                         .usage = {.prompt_tokens = prompt_tokens,
                                   .cached_tokens = cached_tokens_,
                                   .completion_tokens = completion_tokens_,
                                   .accepted_draft_tokens = accepted_draft_tokens_,
                                   .forced_tokens = forced_tokens_},
                         .timings = {.first_token_ms = milliseconds(first_token_time_),
                                     .prefill_ms = milliseconds(prefill_time_),
                                     .prefill_tokens_per_second =
                                         per_second(prompt_tokens - cached_tokens_, prefill_time_),
                                     .decode_tokens_per_second = per_second(decoded, decode_time_)},
                         .backend = session_->executor().backend_name()}));
  } else {
    if (attempts_ && attempts_->is_holding()) output_.events().clear();
    failure_ = validation.error();
  }
  // Drops any draft tokens that are left.
  if (completion_tokens_ > 0) {
    const std::size_t accepted = common_length(unfed_, std::span(draft_).subspan(row_));
    const std::size_t fed = known_tokens() - unfed_.size() + accepted;
    session_->truncate(std::min(fed, known_tokens() - 1));
  }
  // For other sessions. Where a state cannot go back, the branch points serve them better.
  if (session_->model().spec().can_rewind_within(session_->context())) {
    session_->keep_snapshot(session_->computed(), Session::Keeper::kSession);
  }
  release();
}

}  // namespace sedum
