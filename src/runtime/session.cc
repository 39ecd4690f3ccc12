#include "runtime/session.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sedum {

Result<std::shared_ptr<Session>> Session::create(std::shared_ptr<Executor> executor,
                                                 std::size_t context) {
  const Model& model = executor->model();
  if (model.spec().audio) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is a speech model: it transcribes, and cannot chat", model.file().name());
  }
  if (model.spec().embedding) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is an embedding model: it gives vectors, and cannot chat", model.file().name());
  }
  if (model.spec().is_draft_head()) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is a draft head, and cannot chat; make it the draft of the model that it was "
                "trained for",
                model.file().name());
  }
  const std::size_t most = model.spec().context_length;
  if (context > most) {
    return fail(ErrorKind::kInvalidArgument,
                "a context of {} tokens is more than the {} that the model was trained for",
                context, most);
  }
  const std::size_t asked = context == 0 ? model.spec().default_context() : context;
  const std::optional<std::size_t> room = MemoryBudget::shared().room_for_state();
  const std::size_t allowed = room ? executor->longest_within(*room) : most;
  const std::size_t least = std::max<std::size_t>(context, 1);
  if (allowed < least) SEDUM_TRY(MemoryBudget::shared().check(executor->state_bytes(least)));
  return std::shared_ptr<Session>(
      new Session(std::move(executor), std::min(asked, allowed), asked));
}

Session::Session(std::shared_ptr<Executor> executor, std::size_t context, std::size_t asked_context)
    : executor_(std::move(executor)),
      context_(context),
      asked_context_(asked_context),
      state_(executor_->new_state()) {
  static std::atomic<std::uint64_t> sessions = 0;
  scope_.session = ++sessions;
}

// A server may give one session to many clients, so private state does not serve a public request
// even here.
void Session::set_cache_scope(std::string key, bool is_private) {
  if (!std::exchange(has_cache_key_, true)) {
    executor_->snapshots().set_scope(this,
                                     {scope_.session, key, /*is_private=*/true, scope_.adapter});
  } else if (key != scope_.key || (scope_.is_private && !is_private)) {
    truncate(0);
  }
  scope_.key = std::move(key);
  scope_.is_private = is_private;
}

Status Session::set_adapter(std::string_view name) {
  SEDUM_ASSIGN(adapter_, executor_->adapters().find(name));
  if (std::exchange(scope_.adapter, identity_of(adapter_)) == identity_of(adapter_)) return {};
  executor_->snapshots().forget(this, 0);
  computed_ = state_->truncate(0);
  return {};
}

Result<Session::Lease> Session::lease(const std::shared_ptr<Session>& session) {
  if (session->busy_.exchange(true)) {
    return fail(ErrorKind::kBusy, "the session is busy; finish or release its reply first");
  }
  return Lease(session.get(), Release{session});
}

Status Session::check_fits(std::span<const Token> tokens, std::size_t after,
                           std::span<const PlacedTile> tiles) const {
  if (tokens.size() > context_ - after) {
    return fail(ErrorKind::kContextFull, "{} tokens do not fit the context of {}",
                after + tokens.size(), context_);
  }
  const std::size_t vocabulary = model().spec().vocabulary_size;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const Token token = tokens[index];
    const PlacedTile* tile = tile_at(tiles, after + index);
    if (tile != nullptr ? token == tile->token(after + index - tile->position)
                        : token >= 0 && std::cmp_less(token, vocabulary)) {
      continue;
    }
    return fail(ErrorKind::kInvalidArgument, "token {} is outside the model's vocabulary of {}",
                token, vocabulary);
  }
  return {};
}

std::size_t Session::rows_of_next_step(std::span<const Token> tokens) const {
  // Steps of even size, since a short last one would read all the weights for a few tokens.
  const std::size_t most = executor_->max_rows();
  const std::size_t rows =
      divide_up(tokens.size(), divide_up(tokens.size(), executor_->prompt_rows()));
  const PlacedTile* tile = tile_at(tiles_, computed_ + rows);
  if (tile == nullptr || model().spec().least_step() == 1) return rows;
  // Its tokens see each other, so they cannot be parted.
  const std::size_t with_tile = std::min(tile->end() - computed_, tokens.size());
  return with_tile <= most ? with_tile : tile->position - computed_;
}

Status Session::encode_tiles(std::span<const Token> tokens, const std::atomic<bool>* cancelled,
                             TileRows& found) {
  // Only the last step's last attachment can run on into this one.
  if (found.attachments.size() > 1)
    found.attachments.erase(found.attachments.begin(), found.attachments.end() - 1);
  found.rows.assign(tokens.size(), nullptr);
  found.coordinates.clear();
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    if (model().spec().vision->has_grid_rope)
      found.coordinates.push_back(coordinates_at(tiles_, computed_ + row));
    const PlacedTile* tile = tile_at(tiles_, computed_ + row);
    if (tile == nullptr) continue;
    if (found.attachments.empty() || found.attachments.back().first != tile->attachment.get()) {
      SEDUM_ASSIGN(
          AttachmentEncoder::Features features,
          executor_->attachment_encoder().features_of(*tile->attachment, scope_, cancelled));
      found.attachments.emplace_back(tile->attachment.get(), std::move(features));
    }
    const std::size_t own_row = tile->first_row + computed_ + row - tile->position;
    found.rows[row] =
        reinterpret_cast<const float*>(found.attachments.back().second->bytes().data()) +
        own_row * model().spec().encoder()->result_width();
  }
  return {};
}

Status Session::feed(std::span<const Token> tokens, std::span<float> logits,
                     const std::atomic<bool>* cancelled, HiddenStates hidden) {
  SEDUM_TRY(check_fits(tokens, tokens_.size(), tiles_));
  const std::size_t held = tokens_.size();
  return executor_->with_recovery(state_, [&](bool is_state_new) {
    if (is_state_new) computed_ = 0;
    return compute(tokens.subspan(tokens_.size() - held), logits, cancelled, hidden);
  });
}

// It leaves in `logits` the rows that it has not written.
Status Session::compute(std::span<const Token> tokens, std::span<float>& logits,
                        const std::atomic<bool>* cancelled, HiddenStates hidden) {
  const std::size_t vocabulary = model().spec().vocabulary_size;
  std::vector<Token> queue(tokens_.begin() + static_cast<std::ptrdiff_t>(computed_), tokens_.end());
  queue.insert(queue.end(), tokens.begin(), tokens.end());
  tokens_.reserve(std::bit_ceil(computed_ + queue.size()));  // So that no finished step is lost.
  TileRows found;
  for (tokens = queue; !tokens.empty();) {
    const std::size_t rows = rows_of_next_step(tokens);
    if (kHasImages && !tiles_.empty())
      SEDUM_TRY(encode_tiles(tokens.first(rows), cancelled, found));
    const std::size_t later_rows = tokens.size() - rows;
    const std::size_t wanted = std::max(logits.size() / vocabulary, later_rows) - later_rows;
    SEDUM_TRY(executor_->run({.graph = model().spec().decoder(),
                              .state = state_.get(),
                              .input = {.tokens = tokens.first(rows),
                                        .position = computed_,
                                        .context = asked_context_,
                                        .injected_rows = found.rows.data(),
                                        .coordinates = found.coordinates.data(),
                                        .adapter = adapter_ ? &adapter_->weights : nullptr},
                              .output = {.rows = wanted,
                                         .values = logits.data(),
                                         .hidden = later_rows == 0 ? hidden : HiddenStates{}},
                              .control = {.cancelled = cancelled}}));
    if (Status finite = executor_->check_finite(logits.first(wanted * vocabulary)); !finite.ok()) {
      truncate(tokens_.size());  // The step did finish, so the state has gone past the tokens.
      return finite;
    }
    for (const Token token : tokens.first(rows)) {
      if (computed_++ == tokens_.size()) tokens_.push_back(token);
    }
    length_ = tokens_.size();
    tokens = tokens.subspan(rows);
    logits = logits.subspan(wanted * vocabulary);
  }
  return {};
}

// Takes a snapshot's state if that holds more of `tokens` than its own, which has been cut to them.
std::size_t Session::catch_up(std::span<const Token> tokens) {
  const PrefixCache::Match match = executor_->snapshots().find(tokens, long_rope(), scope_);
  if (match.length > computed_ && !executor_->has_lost(*match.state)) {
    state_ = match.state->share();
    computed_ = state_->truncate(match.length);
  }
  return match.shared;
}

void Session::truncate(std::size_t length) {
  tokens_.resize(std::min(length, tokens_.size()));
  length_ = tokens_.size();
  std::erase_if(tiles_, [&](const PlacedTile& tile) { return tile.position >= length_; });
  if (!tiles_.empty() && tiles_.back().end() > length_)
    tiles_.back().rows = length_ - tiles_.back().position;
  computed_ = state_->truncate(std::min(computed_, tokens_.size()));
  if (computed_ < tokens_.size()) catch_up(tokens_);
  executor_->snapshots().forget(this, tokens_.size());
}

std::size_t Session::start_from(std::span<const Token> tokens, std::vector<PlacedTile> tiles) {
  const std::size_t own = common_length(tokens, tokens_);
  tokens_.reserve(tokens.size());
  computed_ = state_->truncate(std::min(computed_, own));
  tokens_.resize(computed_);
  tiles_ = std::move(tiles);
  const std::size_t shared = catch_up(tokens);
  tokens_.assign(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(computed_));
  length_ = computed_;
  executor_->snapshots().forget(this, std::min(own, computed_));
  return std::max(own, shared);
}

// One is enough if a state can go back to anywhere.
std::size_t Session::most_snapshots() const {
  constexpr std::size_t kBudget = 128 << 20;  // A snapshot has one of a session's two copies.
  if (model().spec().can_rewind_within(context_)) return 1;
  return std::clamp<std::size_t>(kBudget / saturated_size(executor_->state_bytes(1)), 2, 16);
}

void Session::keep_snapshot(std::size_t length, Keeper keeper) {
  constexpr std::size_t kSystemPrompts = 4;
  if (length == 0 || length > computed_ || executor_->has_lost(*state_)) return;
  std::shared_ptr<State> state = state_->share();
  if (state->truncate(length) != length) return;
  const bool own = keeper == Keeper::kSession || scope_.is_private;
  executor_->snapshots().add(
      {{tokens_.begin(), tokens_.begin() + static_cast<std::ptrdiff_t>(length)},
       std::move(state),
       long_rope(),
       own ? this : system_prompts_owner_,
       scope_},
      own ? most_snapshots() : kSystemPrompts);
}

std::uint64_t Session::growth_to(std::size_t length) const {
  return executor_->state_bytes(length) - (computed_ == 0 ? 0 : executor_->state_bytes(computed_));
}

Status Session::check_room_for(std::size_t length) const {
  return MemoryBudget::shared().check(growth_to(length));
}

}  // namespace sedum
