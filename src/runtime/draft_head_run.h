// A draft head at work beside one session.
//
// It is given only the hidden states of the reply. A head with a cache of its own was trained with
// the prompt in it too, but that would slow every prompt down, and no cached prefix has them.
#pragma once

#include "runtime/session.h"

namespace sedum {

class DraftHeadRun {
 public:
  // For a head that is a file by itself.
  static Status check_pair(const Model& model, const Model& head);

  // `owner` has the head in its file. Both must outlive the run.
  DraftHeadRun(Session& session, Executor& owner) : session_(session), owner_(owner) {}

  // What a step of the model must give for its last `rows` tokens, if they are to be added.
  HiddenStates hidden_states_for(std::size_t rows);
  // `token` was picked from the logits of that row.
  void add(std::size_t row, Token token);
  bool can_predict() const;
  // The logits of the token after the last that was added, which the session must not hold yet.
  Status predict(std::span<float> logits, const std::atomic<bool>* cancelled);
  // Those of the token after a guess from the last logits.
  Status extend(Token guess, std::span<float> logits, const std::atomic<bool>* cancelled);
  // Frees all but the hidden states, which a step of the model may be writing.
  void close();

 private:
  struct Input {
    Token token;
    std::vector<float> hidden;
  };

  const DraftHeadConfig& config() const { return *owner_.model().spec().draft_head; }
  bool borrows_caches() const { return config().graph.only_reads_state(); }
  Status open();
  Status run(std::span<const Input> inputs, std::size_t position, std::span<float> logits,
             const std::atomic<bool>* cancelled);

  Session& session_;
  Executor& owner_;
  std::size_t last_layer_ = session_.model().spec().layers - 1;
  std::vector<float> residuals_;
  std::vector<Input> unread_;
  std::vector<float> own_hidden_;  // From its last step.
  std::size_t length_ = 0;         // Of its own cache, without guesses.
  std::size_t guesses_ = 0;

  // These are made at the first prediction.
  ModelGraphs graphs_;
  Weights weights_;
  Reservation room_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<State> state_;
};

}  // namespace sedum
