// A source of draft tokens, for speculative decoding. A step reads all the weights whether it
// checks one token or several, so an accepted draft token is nearly free speed. Draft tokens are
// only compared with what the reply's own sampler then picks, so they never change a reply.
#pragma once

#include <atomic>
#include <vector>

#include "backends/backend.h"
#include "base/token.h"

namespace sedum {

class Sampler;

struct DraftRequest {
  std::size_t most;
  Sampler* sampler = nullptr;  // It has picked all the tokens so far.
  // Of the model that checks the draft: a step of one row, and each further row.
  double step_seconds = 0;
  double row_seconds = 0;
  const std::atomic<bool>* cancelled = nullptr;
};

class Drafter {
 public:
  virtual ~Drafter() = default;

  // Appends a token of the reply, and learns from whether it was, or would have been, drafted.
  virtual void add(Token token) = 0;
  // It ends where further tokens are too unlikely to repay their cost. It cannot fail, since a
  // reply needs no draft.
  virtual std::vector<Token> draft(const DraftRequest& request) = 0;
  // What it needs of the step that checks these draft tokens, whichever drafter gave them.
  virtual HiddenStates watch(std::span<const Token> /*checked*/) { return {}; }
  // Frees what it can, and drafts no more. It may be called during the step that is watched.
  virtual void stop() {}
};

// How often guesses of one kind have been right of late. It starts from a few imagined ones.
struct HitRate {
  float hits;
  float tries;

  void add(bool hit) {
    constexpr float kDecay = 0.95F;
    hits = hits * kDecay + (hit ? 1.0F : 0.0F);
    tries = tries * kDecay + 1;
  }
  float chance() const { return hits / tries; }
};

}  // namespace sedum
