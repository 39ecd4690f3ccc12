// What every back end offers. One takes a whole graph or declines it, and never names a family.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/token.h"
#include "graph/sight.h"
#include "platform/mapping.h"
#include "platform/pause.h"

namespace sedum {

// Raise this with any change that alters a state's layout, or any bit of a logit. Saved sessions
// with another number are computed again from their tokens.
inline constexpr int kNumericsVersion = 1;

// Memory that states share until one of them writes to it.
using StatePiece = std::shared_ptr<Mapping>;

// What one conversation has computed so far, in its back end's own layout.
class State {
 public:
  virtual ~State() = default;

  // The most positions, up to `length`, that it can go back to. That is fewer if it has recurrences
  // or windows; the start of the last step is always in reach.
  virtual std::size_t reach(std::size_t length) const = 0;
  // Goes back there, and returns it.
  virtual std::size_t truncate(std::size_t length) = 0;
  // A copy that costs little until either is written to.
  virtual std::unique_ptr<State> share() const = 0;
  // The most memory that a step over these positions would add.
  virtual std::size_t growth(std::size_t /*first*/, std::size_t /*end*/) const { return 0; }
  // If so, it is lost with its accelerator. Its functions must still be safe to call after that.
  virtual bool is_on_device() const { return false; }

  // For saving a state of this length. A back end that cannot gives none.
  virtual std::vector<StatePiece> pieces(std::size_t /*length*/) const { return {}; }
  // Makes a new state into a saved one, unless the pieces do not fit.
  virtual bool adopt(std::size_t /*length*/, std::span<const StatePiece> /*pieces*/) {
    return false;
  }
};

// One of the texts that a step packs end to end.
struct TextRows {
  std::size_t first;
  std::size_t end;
  std::size_t unpooled = 0;  // Rows at its start, fewer than it has.

  std::size_t size() const { return end - first; }
};

struct Step {
  std::span<const Token> tokens;  // At least one and at most max_rows(), all in the vocabulary.
  std::size_t position;           // Of the first. The state holds everything before it.
  State* state;
  std::size_t logit_rows = 0;  // Logits are wanted after each of this many last tokens.
  float* logits = nullptr;
  const std::atomic<bool>* cancelled = nullptr;
  Pause* pause = nullptr;
  std::size_t context = 0;  // The session's, which some kinds of RoPE depend on.
  float* hidden = nullptr;  // Gets the last token's value at each tap. It needs a row of logits.
  // In place of tokens, at position zero: all that the encoder is to hear, a row of bins for each
  // frame. If it has logits, they are wanted for all its rows or none.
  std::span<const float> frames;
  Grid grid;  // If those are a tile's patches, which fill whole squares.
  // For an embedding model, at position zero. It then takes any number of tokens.
  std::span<const TextRows> texts;
  const std::function<Status()>* poll = nullptr;  // Between stages. Its error ends the step.
  bool is_frugal = false;     // Memory is short, so it should take no more than it must.
  float* features = nullptr;  // Gets a tower's rows, or a row for each text.
  // For each token that is an image's, its row of features. If a tile's tokens see each other, a
  // step has all of them.
  const float* const* seen = nullptr;
  // For the CPU: these are the last rows of a step that was begun through a CacheAccess.
  bool continues = false;

  bool encodes() const { return !frames.empty() || !texts.empty(); }

  // Counted from the start of the row's own text.
  std::size_t position_of(std::size_t row) const {
    row += position;
    if (texts.empty()) return row;
    return row - std::ranges::upper_bound(texts, row, {}, &TextRows::end)->first;
  }

  // The end of the run of image tokens that `row` is in, or the next row if it is in none.
  std::size_t end_of_tile(std::size_t row) const {
    if (!is_image_token(tokens[row])) return row + 1;
    const auto rest = tokens.subspan(row);
    return row + (std::ranges::find_if_not(rest, is_image_token) - rest.begin());
  }
};

// For each token, unless it says otherwise.
struct Costs {
  std::size_t weight_bytes = 0;
  std::size_t state_bytes = 0;
  std::size_t fixed_state_bytes = 0;  // In all, for a session's windows, recurrences and hearing.
  std::size_t body_macs = 0;
  std::size_t head_macs = 0;
  std::size_t attention_macs = 0;  // For each pair of a query and a key.
  std::size_t window_macs = 0;     // The same, in layers that see only `window` keys.
  std::size_t window = 0;
  // The parts of the body and of attention that are done only where logits are wanted.
  std::size_t last_rows_macs = 0;
  std::size_t last_rows_attention_macs = 0;
  std::size_t last_rows_window_macs = 0;
  std::size_t scratch_bytes = 0;  // In all, for a step of max_rows().
};

// It runs one step at a time. The graph and weights that it was made from must outlive it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual std::size_t max_rows() const = 0;
  virtual Costs costs() const = 0;
  virtual std::unique_ptr<State> new_state() const = 0;
  // The most memory that a step of the encoder would add.
  virtual std::size_t growth_to_encode(const Step& /*step*/) const { return 0; }
  // After a failure, the state still holds everything before the step.
  virtual Status run(const Step& step) = 0;

  // Steps of different states, with up to max_rows() tokens in all, in one pass over the weights if
  // it can. It is neither paused nor cancelled. `room` takes a row of logits for every token.
  virtual Status run_together(std::span<const Step> steps, float* /*room*/) {
    for (const Step& step : steps) SEDUM_TRY(run(step));
    return {};
  }

  // Gives its scratch memory back to the system, until the next step.
  virtual void release_scratch() {}
};

// Back ends call this first. It drops whatever a failed step left.
inline Status start_step(const Step& step) {
  if (step.state->truncate(step.position) == step.position) return {};
  return fail(ErrorKind::kInternal, "the state does not reach position {}", step.position);
}

// Back ends call this between stages. It sleeps through a pause.
inline Status may_go_on(const Step& step) {
  if (step.pause != nullptr) step.pause->wait_out(step.cancelled);
  if (!is_set(step.cancelled)) return step.poll == nullptr ? Status() : (*step.poll)();
  return fail(ErrorKind::kCancelled, "cancelled");
}

}  // namespace sedum
