// One conversation: its tokens, and the state (KV cache and recurrences) that was computed for
// them.
//
// The tokens are the truth, and the state is a cache of them. So a state that cannot be cut back,
// that was saved by another release, or that was lost with an accelerator costs only time: the next
// feed computes it again.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/executor.h"
#include "runtime/private_replies.h"

namespace sedum {

class Session {
 public:
  // A context of zero means the model's own, or as much of that as the memory ceiling allows.
  static Result<std::shared_ptr<Session>> create(std::shared_ptr<Executor> executor,
                                                 std::size_t context);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { executor_->snapshots().forget(this, 0); }

  // The right to use the session, which one holder has at a time.
  struct Release {
    std::shared_ptr<Session> owner;
    void operator()(Session* session) const { session->busy_ = false; }
  };
  using Lease = std::unique_ptr<Session, Release>;
  static Result<Lease> lease(const std::shared_ptr<Session>& session);

  const Model& model() const { return executor_->model(); }
  Executor& executor() const { return *executor_; }
  std::size_t context() const { return context_; }
  // What it would be without a memory ceiling.
  std::size_t asked_context() const { return asked_context_; }
  bool is_bound_by_ceiling() const { return context_ < asked_context_; }
  std::span<const Token> tokens() const { return tokens_; }
  // Unlike tokens(), this needs no lease.
  std::size_t length() const { return length_; }
  // How many of the tokens the state holds. The rest, which it could not be cut back to, are
  // computed again by the next feed.
  std::size_t computed() const { return computed_; }
  // For a graph that only reads it.
  State& state() const { return *state_; }

  // Says whose request comes next. What it holds for another cache key is forgotten.
  void set_cache_scope(std::string key, bool is_private);
  // Chooses the adapter that its tokens are computed with from now on, or with an empty name none.
  // Those that it holds are computed again, if that is a change.
  Status set_adapter(std::string_view name);
  // Like length(), these need no lease.
  PrivateReplies& private_replies() { return private_replies_; }

  // Appends tokens. `logits` has a whole number of rows, and gets those that follow the last
  // tokens. After a failure, it holds the steps that were finished.
  Status feed(std::span<const Token> tokens, std::span<float> logits,
              const std::atomic<bool>* cancelled = nullptr, HiddenStates hidden = {});
  void truncate(std::size_t length);

  // Comes to hold the longest start of `tokens` that it, or any snapshot, has computed. Returns the
  // longest that one of them had in common, which is more if a state could not go back there.
  // Until it is next truncated, it can be fed the tokens of any of `tiles`.
  std::size_t start_from(std::span<const Token> tokens, std::vector<PlacedTile> tiles = {});
  // Keeps a snapshot of the first `length` tokens, if the state can go back to them.
  enum class Keeper { kSession, kModel };
  void keep_snapshot(std::size_t length, Keeper keeper);
  // From now on its system prompts push out none of the app's. They belong to `owner`, who must
  // forget them.
  void lend_system_prompts_to(const void* owner) { system_prompts_owner_ = owner; }
  // The memory that it would add in growing to this length, and a refusal if that would not fit.
  std::uint64_t growth_to(std::size_t length) const;
  Status check_room_for(std::size_t length) const;

  // These three are in session_file.cc. `notes` is the app's own. A failure changes nothing.
  Status save(const std::string& path, std::string_view notes) const;
  Result<std::string> restore(const std::string& path);
  static Result<std::string> read_notes(const std::string& path);

 private:
  Session(std::shared_ptr<Executor> executor, std::size_t context, std::size_t asked_context);

  bool long_rope() const { return model().spec().uses_long_rope(asked_context_); }
  std::size_t most_snapshots() const;
  std::size_t catch_up(std::span<const Token> tokens);
  std::string numerics(const SharedAdapter& adapter) const;
  Status check_fits(std::span<const Token> tokens, std::size_t after,
                    std::span<const PlacedTile> tiles) const;
  Status compute(std::span<const Token> tokens, std::span<float>& logits,
                 const std::atomic<bool>* cancelled, HiddenStates hidden);
  std::size_t rows_of_next_step(std::span<const Token> tokens) const;

  // The features that a step's tokens stand for.
  struct TileRows {
    std::vector<std::pair<const Attachment*, AttachmentEncoder::Features>> attachments;
    std::vector<const float*> rows;
    std::vector<Coordinates> coordinates;  // Only for a model with M-RoPE.
  };
  Status encode_tiles(std::span<const Token> tokens, const std::atomic<bool>* cancelled,
                      TileRows& found);

  std::shared_ptr<Executor> executor_;
  std::size_t context_;
  // This chooses among RoPE's tables, so that a ceiling changes no logit.
  std::size_t asked_context_;
  std::unique_ptr<State> state_;
  std::vector<Token> tokens_;
  std::vector<PlacedTile> tiles_;
  SharedAdapter adapter_;
  CacheScope scope_;
  // False while it holds only what the app fed or restored, which the next request may use.
  bool has_cache_key_ = false;
  const void* system_prompts_owner_ = nullptr;
  PrivateReplies private_replies_;
  std::size_t computed_ = 0;
  std::atomic<std::size_t> length_ = 0;
  std::atomic<bool> busy_ = false;
};

}  // namespace sedum
