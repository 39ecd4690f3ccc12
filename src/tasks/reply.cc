#include "tasks/reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tasks/prefill.h"

namespace sedum {
namespace {

OutputStream::Options stream_options(const Request& request, const Settings& settings) {
  if (!request.is_chat || settings.reasoning_close.empty()) return {.stop = request.stop};
  const std::string_view prompt = request.text;
  return {
      .stop = request.stop,
      .reasoning_open = settings.reasoning_open,
      .reasoning_close = settings.reasoning_close,
      .starts_in_reasoning =
          prompt.substr(0, prompt.find_last_not_of(" \n") + 1).ends_with(settings.reasoning_open)};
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
                                            std::string_view request_json) {
  const Clock::time_point started = Clock::now();
  SEDUM_ASSIGN(Session::Lease lease, Session::lease(session));
  SEDUM_ASSIGN(Request request, parse_request(request_json, session->model(), session->context()));
  if (request.tokens.empty()) return fail(ErrorKind::kInvalidArgument, "the prompt is empty");
  if (request.tokens.size() > session->context()) {
    const bool can_grow = session->context() < session->model().graph().context_length;
    return fail(ErrorKind::kContextFull,
                "the prompt has {} tokens, but the context holds {}; shorten it{}",
                request.tokens.size(), session->context(),
                session->is_bound_by_ceiling() ? " or raise the memory ceiling"
                : can_grow                     ? " or raise the context size"
                                               : "");
  }
  SEDUM_ASSIGN(Residency::Claim room, lease->claim_for_reply());
  return std::unique_ptr<Reply>(
      new Reply(std::move(lease), std::move(room), std::move(request), started));
}

Reply::Reply(Session::Lease session, Residency::Claim room, Request request,
             Clock::time_point started)
    : session_(std::move(session)),
      room_(std::move(room)),
      request_(std::move(request)),
      sampler_(session_->model().kernels(), request_.sampling, request_.seed, request_.tokens),
      stream_(stream_options(request_, session_->model().settings())),
      logits_(session_->model().graph().vocabulary_size()),
      // A raw prompt is continued, so there the space belongs to the text.
      drop_leading_space_(request_.is_chat && session_->model().tokenizer().strips_leading_space()),
      started_(started) {}

void Reply::let_go() {
  logits_ = std::vector<float>();
  room_.reset();
  session_.reset();
}

Result<Event> Reply::next() {
  while (events_.empty() && !failure_) {
    const Status status = catching([&] { return advance(); });
    if (status.ok()) continue;
    if (status.error().kind == ErrorKind::kCancelled) {
      finish("cancelled");
    } else {
      failure_ = status.error();
      let_go();
    }
  }
  if (events_.empty()) return *failure_;
  if (events_.front().kind == Event::Kind::kDone) return events_.front();
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

Status Reply::prefill() {
  const Clock::time_point start = Clock::now();
  SEDUM_TRY(sedum::prefill(*session_, request_, logits_, &cancelled_, cached_tokens_));
  prefill_time_ = Clock::now() - start;
  return {};
}

// Leaves the logits that follow the last token in the current row.
Status Reply::decode() {
  if (request_.speculate) {
    if (!drafter_) drafter_.emplace(request_.tokens);
    drafter_->add(*last_token_);
  }
  ++row_;
  if (row_ < fed_.size() && fed_[row_] == *last_token_) {
    ++guessed_tokens_;
    return {};
  }

  session_->truncate(known_tokens() - 1);
  fed_ = {*last_token_};
  // After a wrong guess, a recurrent model takes the right ones again, in the same step.
  const std::size_t repeated = session_->length() - session_->computed();
  if (drafter_ && repeated < kFewRows) {
    const std::vector<Token> guesses =
        drafter_->draft(std::min({kFewRows - 1 - repeated, session_->context() - known_tokens(),
                                  request_.max_tokens - completion_tokens_ - 1}));
    fed_.insert(fed_.end(), guesses.begin(), guesses.end());
  }
  row_ = 0;
  const std::size_t size = fed_.size() * session_->model().graph().vocabulary_size();
  // All at once, since growing would hold two copies for a moment.
  if (size > logits_.capacity())
    logits_.reserve(kFewRows * session_->model().graph().vocabulary_size());
  logits_.resize(std::max(size, logits_.size()));
  return session_->feed(fed_, std::span(logits_).first(size), &cancelled_);
}

Status Reply::advance() {
  const Clock::time_point start = Clock::now();
  SEDUM_TRY(last_token_ ? decode() : prefill());
  if (request_.max_tokens == 0) {
    finish("length");
    return {};
  }

  const std::size_t width = session_->model().graph().vocabulary_size();
  const Token token = pick(std::span(logits_).subspan(row_ * width, width));
  if (last_token_) {
    decode_time_ += Clock::now() - start;
  } else {
    first_token_time_ = Clock::now() - started_;
  }
  last_token_ = token;
  ++completion_tokens_;

  const std::vector<Token>& stops = session_->model().settings().stop_tokens;
  const bool ended = !request_.ignore_eos && std::ranges::count(stops, token) > 0;
  std::vector<Piece> pieces;
  if (!ended) stream_.push(text_of(token), pieces);
  publish(pieces);
  if (ended || stream_.stopped()) {
    finish("stop");
  } else if (completion_tokens_ == request_.max_tokens || known_tokens() > session_->context()) {
    finish("length");
  }
  return {};
}

Token Reply::pick(std::span<float> logits) {
  if (!request_.top_logprobs) return sampler_.pick(logits);

  const Model& model = session_->model();
  const auto [shift, best] = log_probabilities(model.kernels(), logits, *request_.top_logprobs);
  std::vector<float> changed(logits.begin(), logits.end());
  const Token token = sampler_.pick(changed);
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
  events_.push_back({Event::Kind::kLogprobs, dump_json(event)});
  return token;
}

std::string_view Reply::text_of(Token token) {
  const Model& model = session_->model();
  std::string_view piece = model.tokenizer().piece(token);
  const bool marks_reasoning = model.settings().reasoning_open.starts_with(piece) ||
                               piece == model.settings().reasoning_close;
  if (model.tokenizer().is_control(token) && !marks_reasoning) return {};
  if (std::exchange(drop_leading_space_, false) && piece.starts_with(' ')) piece.remove_prefix(1);
  return piece;
}

void Reply::publish(std::vector<Piece>& pieces) {
  for (Piece& piece : pieces) {
    const bool is_answer = piece.kind == Piece::kText;
    (is_answer ? text_ : reasoning_) += piece.text;
    events_.push_back(
        {is_answer ? Event::Kind::kText : Event::Kind::kReasoning, std::move(piece.text)});
  }
}

void Reply::finish(std::string_view reason) {
  std::vector<Piece> pieces;
  stream_.finish(pieces);
  publish(pieces);

  const std::size_t prompt_tokens = request_.tokens.size();
  const std::size_t decoded = std::max<std::size_t>(completion_tokens_, 1) - 1;
  const Json done{{"text", text_},
                  {"reasoning", reasoning_.empty() ? Json() : Json(reasoning_)},
                  {"tool_calls", Json::array()},
                  {"finish_reason", reason},
                  {"context_full", reason == "length" && completion_tokens_ < request_.max_tokens},
                  {"dropped_messages", request_.dropped_messages},
                  {"seed", request_.seed},
                  {"usage",
                   {{"prompt_tokens", prompt_tokens},
                    {"cached_tokens", cached_tokens_},
                    {"completion_tokens", completion_tokens_},
                    {"guessed_tokens", guessed_tokens_}}},
                  {"timings",
                   {{"first_token_ms", milliseconds(first_token_time_)},
                    {"prefill_ms", milliseconds(prefill_time_)},
                    {"prefill_tps", per_second(prompt_tokens - cached_tokens_, prefill_time_)},
                    {"decode_tps", per_second(decoded, decode_time_)}}},
                  {"backend", session_->model().backend().name()}};
  events_.push_back({Event::Kind::kDone, dump_json(done)});
  if (last_token_) session_->truncate(known_tokens() - 1);  // Drops any guesses that are left.
  // For other sessions. Where a state cannot go back, the landmarks serve them better.
  if (session_->model().graph().lossless_length() >= session_->context()) {
    session_->remember(session_->computed(), Session::Keeper::kSession);
  }
  let_go();
}

}  // namespace sedum
