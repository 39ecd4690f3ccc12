// A model as one or more named graphs, over shared weights and state.
//
// A graph is a list of operations in the order that they run, with a declared input, outputs and
// state. A chat model has one, its decoder. Whisper and the vision models also have an encoder, and
// an embedding model has only that. A transducer has an encoder and two small networks after it.
// Graphs meet only in KV caches, or in rows that the caller takes from one and gives to another.
//
// Nothing here says what the rows mean. Mel bins, tiles and prompts are in the ModelSpec, which
// back ends cannot include, so a new kind of model needs nothing of them but its operations.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "base/bytes.h"
#include "graph/ops.h"

namespace sedum {

// What attention and WriteKvCache have in common.
struct KvCacheUse {
  std::size_t cache;
  std::optional<ops::KeysAndValues> added;
  const ops::Attention* attention;  // Null if the node only writes.
};

struct Node {
  Op op;
  std::size_t columns;
  std::size_t row_multiplier;  // How many rows it has for each row of the step,
  bool is_pooled;              // unless it has one for each of the step's sequences.
  NodeIds inputs;              // All that the operation reads. They are earlier nodes.
  NodeIds readers;             // The later nodes that read it, in order, once for each reading.

  const OpTraits& traits() const { return kOpTraits[op.index()]; }
  OpKind kind() const { return traits().kind; }

  // Null if it is another operation.
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }

  // Of a linear layer or an output head, and otherwise null.
  const ops::Linear* matmul() const;
  std::optional<KvCacheUse> kv_cache_use() const;
  // Whether it adds to a KV cache, or carries a recurrent state on.
  bool writes_state() const;
  bool reads_other_rows() const {
    return kind() == OpKind::kNeighbours || kind() == OpKind::kPooling;
  }
};

// Its cells are the rows of a value, in reading order.
struct Grid {
  std::size_t height = 0;
  std::size_t width = 0;

  std::size_t size() const { return height * width; }
  bool operator==(const Grid&) const = default;
};

enum class InputKind {
  kTokenStream,   // Tokens that go on from those of earlier steps, which the state stands for.
  kPackedTokens,  // Whole sequences of tokens, end to end with no padding.
  kSequence,      // One sequence of rows of floats: all of it, or else the next part of a stream.
  kRows,          // Rows of floats that have nothing to do with each other, and perhaps tokens.
  kGrid,          // One whole grid of rows of floats.
};

struct GraphInput {
  InputKind kind = InputKind::kTokenStream;
  // A step counts its rows as the graph's last nodes do. The input may have several for each.
  std::size_t row_multiplier = 1;
  std::size_t columns = 0;   // Of floats.
  std::size_t max_rows = 0;  // Of a step over floats.
  // How many rows attention will have, if that is always the same; otherwise zero.
  std::size_t fixed_attention_rows = 0;
  // In a token stream, if the placeholders of a run all see each other: the longest such run. One
  // step must then have the whole run.
  std::size_t bidirectional_run = 0;

  bool takes_tokens() const { return columns == 0; }
  std::size_t step_rows(std::size_t floats) const {
    return divide_up(floats / columns, row_multiplier);
  }
};

struct Graph {
  std::string name;
  std::size_t index;  // Among its model's.
  GraphInput input;
  std::vector<Node> nodes;

  // The outputs. The result is the last node, unless the graph only fills KV caches. A step may
  // also ask for a hidden state of any layer, which for a chat model is the residual stream.
  std::optional<NodeId> result;
  NodeIds hidden_states;

  std::vector<std::size_t> rope_tables;  // Those that its RoPEs use.

  // The state that it leaves for later steps, whether its own or another graph's.
  std::vector<std::size_t> written_kv_caches;
  std::vector<std::size_t> written_recurrent_states;
  std::optional<NodeId> last_state_writer;  // After it, only the rows that are wanted matter.
  std::size_t history_floats = 0;           // What a stream keeps. Zero if it cannot be one.

  // Any other graph is an encoder, which takes all of its input in one step.
  bool is_decoder() const { return input.kind == InputKind::kTokenStream; }
  // Such a decoder attends to what another has computed, and its steps leave the state alone.
  bool only_reads_state() const { return is_decoder() && !last_state_writer; }
  std::size_t result_width() const { return result ? nodes[*result].columns : 0; }
  // The node's reader, if there is just one and it is of this operation.
  template <typename T>
  std::optional<NodeId> only_reader(NodeId id) const {
    const NodeIds& readers = nodes[id].readers;
    if (readers.size() != 1 || !nodes[readers[0]].is<T>()) return std::nullopt;
    return readers[0];
  }
  // Those of experts included.
  bool is_read_only_by_matmuls(NodeId id) const;
};

// When each of a graph's values can be let go. `reads` has the nodes that each stage of a schedule
// reads, and the result has, for each node, the last stage that does.
std::vector<std::optional<std::size_t>> last_uses(const Graph& graph,
                                                  std::span<const NodeIds> reads);

// The rows of a fused tensor that one layer uses: `size` of every `period`, from `offset` on.
struct RowPart {
  std::size_t offset = 0;
  std::size_t size = 1;
  std::size_t period = 1;

  std::size_t source_row(std::size_t row) const {
    return row / size * period + offset + row % size;
  }
};

// How the converter makes a weight from a checkpoint's tensor.
struct Origin {
  enum class Change {
    kNone,
    kPlusOne,
    kNegativeExp,
    kTransposed,
    kNegated,
    kInverseDeviation,  // From a batch norm's variance.
    kFlattened,         // From a matrix.
    kSoftplus,
    kFinite,       // From a bound, which is an infinity if there is none.
    kOfDistances,  // From a linear layer: its result for the sinusoids of each of some distances.
  };

  std::string name;
  RowPart part;
  Change change = Change::kNone;
  std::size_t experts = 0;  // If so many matrices are stacked in it, however they are stored.
  std::size_t greatest_distance = 0;  // That of the first row, for kOfDistances.
};

// A weight that is neither gathered from nor multiplied by is a vector, or a few of them.
struct WeightSpec {
  std::string name;  // In a model file.
  std::size_t rows;
  std::size_t columns;
  bool gathered = false;
  bool multiplied = false;
  Origin origin;
  std::size_t graph = 0;     // The first that uses it,
  bool only_drafts = false;  // unless that is a draft head, which is not among a model's graphs.

  bool is_vector() const { return !gathered && !multiplied; }
};

// The keys and values of one attention layer. A back end lays them out, and a session owns them.
struct KvCacheSpec {
  std::string name;
  std::size_t heads;
  std::size_t head_dim;
  std::size_t window = 0;  // A query sees this many positions, its own included. Zero means all.
  bool is_bidirectional = false;  // It holds an encoder's rows, and every query sees them all.
  // Its keys and values live in scratch while their node runs, and take no place in a state.
  bool is_transient = false;
  bool is_shared = false;    // Nodes other than the one that fills it read it too.
  std::size_t max_rows = 0;  // If it is bidirectional and not transient.

  // The first position that a query at `position` sees.
  std::size_t first_visible(std::size_t position) const {
    return window == 0 || position < window ? 0 : position + 1 - window;
  }
  // The end of those that it sees in a whole sequence. A window may reach as far ahead as back.
  std::size_t end_visible(std::size_t position, std::size_t length) const {
    if (!is_bidirectional) return position + 1;
    return window == 0 ? length : std::min(position + window, length);
  }
};

// Where a row is: its place in the sequence, and its row and column in a picture. In text, all
// three are the same.
enum Axis : std::uint8_t { kSequenceAxis, kRowAxis, kColumnAxis };
using Coordinates = std::array<std::size_t, 3>;

// Radians per position, for each pair of a head's channels (i, i + pairs). Channels past the pairs
// are left alone.
struct RopeTable {
  std::vector<float> frequencies;
  float magnitude = 1;
  // LongRoPE: sessions whose context is longer than `short_context` use these instead.
  std::vector<float> long_frequencies;
  std::size_t short_context = 0;
  // Llama 4's attention temperature: the magnitude grows with the logarithm of the number of whole
  // periods that have gone before.
  float growth = 0;
  std::size_t growth_period = 1;

  // For each pair, the coordinate that turns it. Empty means the place in the sequence.
  std::vector<Axis> axes;
  // The head is cut into this many parts, each with its own pairs (i, i + pairs / sections).
  std::size_t sections = 1;

  std::size_t pairs() const { return frequencies.size(); }
  float position_for(std::size_t pair, const Coordinates& place) const {
    return static_cast<float>(place[axes.empty() ? kSequenceAxis : axes[pair]]);
  }
  float magnitude_at(const Coordinates& place) const;
  const std::vector<float>& frequencies_for(std::size_t context) const {
    return long_frequencies.empty() || context <= short_context ? frequencies : long_frequencies;
  }
  bool operator==(const RopeTable&) const = default;
};

// All that a back end knows of a model.
struct ModelGraphs {
  std::vector<Graph> graphs;        // Any encoder comes before any decoder.
  std::vector<WeightSpec> weights;  // In order of first use.
  std::vector<KvCacheSpec> kv_caches;
  std::vector<std::size_t> recurrent_states;  // How many floats each carries from token to token.
  std::vector<RopeTable> rope_tables;
  // Tensors that a checkpoint may hold to no purpose. One that ends in a dot starts such names.
  std::vector<std::string> ignored;
  std::size_t vocabulary_size = 0;
  std::size_t context_length = 0;

  // Each is null if there is none. A model with towers for both pictures and sound has a second
  // encoder too.
  const Graph* decoder() const { return graphs.back().is_decoder() ? &graphs.back() : nullptr; }
  const Graph* encoder() const { return graphs[0].is_decoder() ? nullptr : graphs.data(); }

  bool ignores(std::string_view tensor) const;
  std::uint64_t parameters() const;
  // How many tokens one step of the decoder must be able to take together.
  std::size_t least_step() const {
    return std::max<std::size_t>(graphs.back().input.bidirectional_run, 1);
  }
  // The longest context for which RoPE is as the model was first trained with.
  std::size_t default_context() const;
  // Sessions can share what they computed only if they agree in this.
  bool uses_long_rope(std::size_t context) const;
  // How long a text can grow before a window or a recurrence forgets any of it.
  std::size_t lossless_length() const;
  // Whether a state can go back to any token of a text this long.
  bool can_rewind_within(std::size_t context) const { return lossless_length() >= context; }
};

}  // namespace sedum
