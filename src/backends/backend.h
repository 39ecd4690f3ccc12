// What every back end offers: it makes states, and runs steps on them.
//
// A step runs one of the model's graphs once: a decoder on the next few tokens of a conversation,
// or an encoder on all of its input. A back end takes a whole graph or declines it. Sharing a graph
// out among devices node by node was rejected, since each crossing costs more than a small model's
// layer does.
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
#include "graph/weights.h"
#include "platform/mapping.h"
#include "platform/pause.h"
#include "platform/thread.h"

namespace sedum {

// Raise this with any change that alters a state's layout, or any bit of a logit. Saved sessions
// with another number are computed again from their tokens.
inline constexpr int kNumericsVersion = 2;

// Memory that states share until one of them writes to it.
using StatePiece = std::shared_ptr<Mapping>;

// What one conversation has computed so far, in its back end's own layout: its KV caches and any
// recurrent states.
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

// One of the sequences of tokens that a step packs end to end.
struct Sequence {
  std::size_t first;
  std::size_t end;
  std::size_t unpooled = 0;  // Rows at its start that pooling leaves out, fewer than it has.

  std::size_t size() const { return end - first; }
};

// Makes a step over a sequence one part of a stream. Its caller keeps the history.
struct Stream {
  std::span<float> history;  // As many floats as the graph says. A failed step spoils it.
  std::size_t position = 0;  // The rows of all earlier steps, which were whole chunks.
  std::size_t chunk = 0;     // The same for all of its steps. Zero means the longest.

  std::size_t chunk_for(const ops::ChunkAttention& op) const {
    return chunk == 0 ? op.longest_chunk : chunk;
  }
  float* row_of(const History& ring, std::size_t row, std::size_t columns) const {
    return history.data() + ring.offset + row % ring.rows * columns;
  }
};

// Which of these are set depends on the graph's InputKind.
struct StepInput {
  // At least one, and for a decoder at most max_rows(). A negative token is a placeholder for a row
  // that the caller supplies, and all others are in the vocabulary.
  std::span<const Token> tokens;
  std::size_t position = 0;  // Of the first. The state holds everything before it.
  std::size_t context = 0;   // The session's, which LongRoPE depends on.
  const float* const* injected_rows = nullptr;  // By token, for the placeholders.
  const Coordinates* coordinates = nullptr;     // By token, if pictures have shifted them.
  std::span<const Sequence> sequences;          // Of packed tokens.
  std::span<const float> values;                // The rows of a sequence or a grid.
  Grid grid;
  Stream stream;
  const AdapterWeights* adapter = nullptr;  // Only for a decoder on the CPU or the reference.

  // Null if the layer with this weight has none.
  const LowRankUpdate* update_of(WeightId weight) const {
    return adapter != nullptr && adapter->updates[weight] ? &*adapter->updates[weight] : nullptr;
  }
  bool is_placeholder(std::size_t row) const { return tokens[row] < 0; }
  // The row of a table that stands for this one, if any does.
  std::optional<std::size_t> row_in(const ops::TokenEmbedding& table, std::size_t row) const {
    return is_placeholder(row) ? table.placeholder_token : tokens[row];
  }
  // For RoPE.
  Coordinates coordinates_of(std::size_t row) const {
    if (coordinates != nullptr) return coordinates[row];
    const std::size_t place = position_of(row);
    if (grid.size() > 0) return {place, place / grid.width, place % grid.width};
    return {place, place, place};
  }
  // Counted from the start of the row's own sequence.
  std::size_t position_of(std::size_t row) const {
    row += position;
    if (sequences.empty()) return row;
    return row - std::ranges::upper_bound(sequences, row, {}, &Sequence::end)->first;
  }
};

// Asks a decoder for the last tokens' hidden states in these layers, one layer after another.
struct HiddenStates {
  std::span<const std::size_t> layers;
  float* values = nullptr;
  std::size_t rows = 1;
};

struct StepOutput {
  // How many of the last rows of the graph's result are wanted. An encoder gives all or none.
  std::size_t rows = 0;
  float* values = nullptr;
  HiddenStates hidden;  // This needs as many rows of the result too.
};

struct StepControl {
  const std::atomic<bool>* cancelled = nullptr;
  Pause* pause = nullptr;
  const std::function<Status()>* poll = nullptr;  // Between stages. Its error ends the step.
  bool is_frugal = false;  // Memory is short, so it should take no more than it must.
  // For the CPU: these are the last rows of a step that was begun through a CacheAccess.
  bool continues = false;
};

struct Step {
  const Graph* graph;
  State* state;
  StepInput input;
  StepOutput output;
  StepControl control;

  bool encodes() const { return !graph->is_decoder(); }
  // Those of a node whose row multiplier is one.
  std::size_t rows() const {
    if (graph->input.takes_tokens()) return input.tokens.size();
    if (graph->input.kind == InputKind::kGrid)
      return input.grid.size() / graph->input.row_multiplier;
    return graph->input.step_rows(input.values.size());
  }
  std::size_t rows_of(const Node& node) const {
    return node.is_pooled ? input.sequences.size() : rows() * node.row_multiplier;
  }
  // The end of the rows that a decoder's row attends to: the next row, unless it is in a run of
  // placeholders that see each other.
  std::size_t end_of_visible(std::size_t row) const {
    if (graph->input.bidirectional_run == 0 || !input.is_placeholder(row)) return row + 1;
    while (row < input.tokens.size() && input.is_placeholder(row)) ++row;
    return row;
  }
};

// A batch gets logits from the first row that wants them on, so a long step should come first.
inline std::size_t logit_rows_together(std::span<const Step> steps) {
  std::size_t rows = steps[0].output.rows;
  for (const Step& step : steps.subspan(1)) rows += step.input.tokens.size();
  return rows;
}

// For each token, unless it says otherwise.
struct Costs {
  std::size_t weight_bytes = 0;
  std::size_t state_bytes = 0;
  // In all, for a session's windows, recurrences and encoder's output.
  std::uint64_t fixed_state_bytes = 0;
  std::uint64_t body_macs = 0;
  std::uint64_t head_macs = 0;
  std::size_t attention_macs = 0;  // For each pair of a query and a key.
  std::size_t window_macs = 0;     // The same, in layers that see only `window` keys.
  std::size_t window = 0;
  // The parts of the body and of attention that are done only where logits are wanted.
  std::uint64_t last_rows_macs = 0;
  std::size_t last_rows_attention_macs = 0;
  std::size_t last_rows_window_macs = 0;
  std::size_t scratch_bytes = 0;  // In all, for a step of max_rows().
};

// Those of one row with the node's weights.
std::uint64_t multiply_adds(const Node& node, const Weights& weights);
// The weight bytes and multiply-adds of the graphs that take tokens, whatever runs them.
Costs graph_costs(const ModelGraphs& model, const Weights& weights);

// It runs one step at a time. The graphs and weights that it was made from must outlive it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  virtual std::size_t max_rows() const = 0;
  virtual Costs costs() const = 0;
  virtual std::unique_ptr<State> new_state() const = 0;
  // The most memory that the step would add to its state. Only the shape of its input is read.
  std::size_t growth(const Step& step) const {
    if (step.encodes()) return growth_to_encode(step);
    if (step.graph->only_reads_state()) return 0;
    return step.state->growth(step.input.position, step.input.position + step.rows());
  }
  virtual std::size_t growth_to_encode(const Step& /*step*/) const { return 0; }
  // After a failure, the state still holds everything before the step.
  virtual Status run(const Step& step) = 0;

  // Decoder steps of different states and one adapter, with up to max_rows() tokens in all, in one
  // pass over the weights if it can. It is neither paused nor cancelled. `room` takes
  // logit_rows_together() rows of logits.
  virtual Status run_together(std::span<const Step> steps, float* /*room*/) {
    for (const Step& step : steps) SEDUM_TRY(run(step));
    return {};
  }

  // One head's first keys in a cache that an encoder has filled, as many as fit in `out`. Only
  // back ends whose states are in the host's memory have this.
  virtual void read_keys(State& /*state*/, std::size_t /*cache*/, std::size_t /*head*/,
                         std::span<float> /*out*/) const {}

  // Gives its scratch memory back to the system, until the next step.
  virtual void release_scratch() {}
};

// Back ends call this first. It drops whatever a failed step left.
inline Status start_step(const Step& step) {
  const std::size_t position = step.input.position;
  if (step.graph->only_reads_state() || step.state->truncate(position) == position) return {};
  return fail(ErrorKind::kInternal, "the state does not reach position {}", position);
}

// Back ends call this between stages. It sleeps through a pause.
inline Status may_go_on(const StepControl& control) {
  let_others_run();
  if (control.pause != nullptr) control.pause->wait_out(control.cancelled);
  if (!is_set(control.cancelled)) return control.poll == nullptr ? Status() : (*control.poll)();
  return fail(ErrorKind::kCancelled, "cancelled");
}

}  // namespace sedum
