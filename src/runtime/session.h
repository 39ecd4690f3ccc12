// One conversation's tokens, and what the back end has computed for them.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/model.h"

namespace sedum {

// Turns running out of memory into an error, for callers that have state to put right.
template <typename Body>
Status catching(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return Error{ErrorKind::kOutOfMemory, "out of memory"};
  }
}

class Session {
 public:
  // A context of zero means the model's own.
  static Result<std::shared_ptr<Session>> create(std::shared_ptr<Model> model, std::size_t context);

  // The right to use the session, which one holder has at a time.
  struct Release {
    std::shared_ptr<Session> owner;
    void operator()(Session* session) const { session->busy_ = false; }
  };
  using Lease = std::unique_ptr<Session, Release>;
  static Result<Lease> lease(const std::shared_ptr<Session>& session);

  const Model& model() const { return *model_; }
  std::size_t context() const { return context_; }
  std::span<const Token> tokens() const { return tokens_; }
  // Unlike tokens(), this needs no lease.
  std::size_t length() const { return length_; }
  // How many of the tokens the state holds. The rest, which it could not be cut back to, are
  // computed again by the next feed.
  std::size_t computed() const { return computed_; }

  // Appends tokens. `logits` has a whole number of rows, and gets those that follow the last
  // tokens. After a failure, the session holds the steps that were finished.
  Status feed(std::span<const Token> tokens, std::span<float> logits,
              const std::atomic<bool>* cancelled = nullptr);
  void truncate(std::size_t length);

 private:
  Session(std::shared_ptr<Model> model, std::size_t context)
      : model_(std::move(model)), context_(context), state_(model_->backend().new_state()) {}

  Status check_fits(std::span<const Token> tokens) const;
  Status check_finite(std::span<const float> logits) const;

  std::shared_ptr<Model> model_;
  std::size_t context_;
  std::unique_ptr<State> state_;
  std::vector<Token> tokens_;
  std::size_t computed_ = 0;
  std::atomic<std::size_t> length_ = 0;
  std::atomic<bool> busy_ = false;
};

}  // namespace sedum
