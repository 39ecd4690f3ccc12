// The operations that a model is made of, each a small struct with named fields.
//
// A value is a matrix of floats with a row for each token, frame or patch. Operations are coarse:
// heads and masks are attributes of attention, so there are no transposes, no mask tensors and no
// control flow. A fine-grained tensor algebra was rejected, since every back end would then have to
// find attention and its like again before it could run them well.
//
// Back ends visit an Op with an overload for each alternative, so one that is added here does not
// compile until every back end has either implemented or declined it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "base/activation.h"

namespace sedum {

using NodeId = std::size_t;    // Within its graph.
using WeightId = std::size_t;  // Within its model, as are the numbers of caches, states and tables.
using NodeIds = std::vector<NodeId>;

// Which rows of its inputs an operation reads, which decides how a back end can schedule it.
enum class OpKind {
  kRowWise,     // Its own row, or none.
  kMatmul,      // Its own row, and a whole matrix of weights.
  kExperts,     // Its own row, and the weights that the row is routed to.
  kAttention,   // Any row, through a KV cache.
  kRecurrent,   // The earlier rows, through a state of fixed size.
  kNeighbours,  // The rows on either side.
  kPooling,     // A group of rows, which become one.
};

struct OpTraits {
  std::string_view name;
  OpKind kind;
  // A row-wise operation that must know which step a row is from cannot run on a batch as a whole.
  bool depends_on_step = false;
};

// How the rows of a sequence become one, as in sentence-transformers.
enum class Pooling { kFirst, kLast, kMax, kMean, kMeanOverRoot, kWeightedMean };

inline constexpr std::size_t kMaxDepthwiseTaps = 63;
inline constexpr std::size_t kMaxChunkRows = 16;
inline constexpr std::size_t kDistanceBuckets = 32;

struct DeltaHeads {
  std::size_t key_heads = 0;
  std::size_t key_dim = 0;
  std::size_t value_heads = 0;
  std::size_t value_dim = 0;
  bool interleaved = false;  // Neighbouring value heads read different key heads.

  std::size_t keys_width() const { return key_heads * key_dim; }
  std::size_t values_width() const { return value_heads * value_dim; }
  std::size_t key_head_of(std::size_t value_head) const {
    return interleaved ? value_head % key_heads : value_head / (value_heads / key_heads);
  }
};

// How a router's logits choose experts for a token, and weigh them.
struct Routing {
  enum class Scores { kSoftmax, kSigmoid };

  std::size_t experts;
  std::size_t chosen;  // For each token.
  Scores scores = Scores::kSoftmax;
  bool normalises = true;  // The weights of those that are chosen are made to sum to one,
  float scale = 1;         // and are then multiplied by this.
};

// The last rows of one of an operation's inputs, which a stream keeps for its next step. They are a
// ring, in which a row's place is its position modulo their number.
struct History {
  std::size_t offset;  // In floats, within all that the stream keeps.
  std::size_t rows;
};

// An operation reads the node that its `input` names, or else those that its inputs() lists.
namespace ops {

// ---- Where values come from, and where they go ----

// The table's row for each token. A placeholder gets that of `placeholder_token`, or else zeros.
struct TokenEmbedding {
  static constexpr OpTraits kTraits{"token embedding", OpKind::kRowWise};
  WeightId table;
  std::optional<std::size_t> placeholder_token;
};

// The table's row for each position.
struct PositionEmbedding {
  static constexpr OpTraits kTraits{"position embedding", OpKind::kRowWise, true};
  WeightId table;
  std::size_t first_row = 0;  // That of position zero.
};

// The same from a table that was learned on a square grid, resized to the step's grid.
struct ResizedPositionEmbedding {
  static constexpr OpTraits kTraits{"resized position embedding", OpKind::kRowWise, true};
  WeightId table;
  std::size_t side;
};

// A few rows of a large table for each cell of the step's grid.
struct GridPositionEmbedding {
  static constexpr OpTraits kTraits{"grid position embedding", OpKind::kRowWise, true};
  enum class Kind {
    kColumnPlusRow,  // The table has `side` rows for the columns, and then as many for the rows.
    kInterpolated,   // It is a square grid, which is stretched so that the corners meet.
  };
  WeightId table;
  std::size_t side;
  Kind kind;
};

// Row d has the sines and then the cosines of the distance d, and is zeros from `count` on.
struct DistanceSinusoids {
  static constexpr OpTraits kTraits{"distance sinusoids", OpKind::kRowWise, true};
  std::size_t count;
};

// For each distance from one row to another, the greatest first: its sines and cosines in turn, at
// the frequencies of a RoPE table.
struct RelativePositions {
  static constexpr OpTraits kTraits{"relative positions", OpKind::kRowWise, true};
  std::size_t rope_table;
};

// The step's rows of floats, and zeros past them.
struct FloatInput {
  static constexpr OpTraits kTraits{"input", OpKind::kRowWise, true};
};

// Its input, but with the rows that the step supplies in the place of placeholder tokens.
struct InjectRows {
  static constexpr OpTraits kTraits{"injected rows", OpKind::kRowWise, true};
  NodeId input;
};

// Copies its input to the step's output.
struct Output {
  static constexpr OpTraits kTraits{"output", OpKind::kRowWise, true};
  NodeId input;
};

// ---- Row-wise arithmetic ----

// RMS norm, or layer norm if it subtracts the mean, over each group of columns.
struct Norm {
  static constexpr OpTraits kTraits{"norm", OpKind::kRowWise};
  NodeId input;
  std::size_t group;
  float epsilon;
  bool subtracts_mean = false;
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
};

// Rotary position embedding of each head.
struct Rope {
  static constexpr OpTraits kTraits{"RoPE", OpKind::kRowWise};
  NodeId input;
  std::size_t head_dim;
  std::size_t table;
};

// input x weight + bias, column by column.
struct Affine {
  static constexpr OpTraits kTraits{"affine map", OpKind::kRowWise};
  NodeId input;
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
};

struct Add {
  static constexpr OpTraits kTraits{"sum", OpKind::kRowWise};
  NodeId left;
  NodeId right;

  NodeIds inputs() const { return {left, right}; }
};

struct Multiply {
  static constexpr OpTraits kTraits{"product", OpKind::kRowWise};
  NodeId left;
  NodeId right;

  NodeIds inputs() const { return {left, right}; }
};

struct Scale {
  static constexpr OpTraits kTraits{"scale", OpKind::kRowWise};
  NodeId input;
  float factor = 1;
  std::optional<WeightId> weight;  // One number, which is used in the factor's place.
};

// Each bound is one number.
struct Clamp {
  static constexpr OpTraits kTraits{"clamp", OpKind::kRowWise};
  NodeId input;
  WeightId least;
  WeightId greatest;
};

struct Slice {
  static constexpr OpTraits kTraits{"slice", OpKind::kRowWise};
  NodeId input;
  std::size_t first_column;
};

struct Concatenate {
  static constexpr OpTraits kTraits{"concatenation", OpKind::kRowWise};
  NodeIds parts;  // Side by side.

  NodeIds inputs() const { return parts; }
};

// Each column several times over, to fill the node's width. It broadcasts a gate over a head.
struct RepeatColumns {
  static constexpr OpTraits kTraits{"repetition of columns", OpKind::kRowWise};
  NodeId input;
};

struct Activate {
  static constexpr OpTraits kTraits{"activation", OpKind::kRowWise};
  NodeId input;
  Activation activation;
};

// ---- Matrix products ----

struct Linear {
  static constexpr OpTraits kTraits{"linear layer", OpKind::kMatmul};
  NodeId input;
  WeightId weight;
  std::optional<WeightId> bias;
};

// The output head. It comes last, runs only on the rows that are wanted, and writes straight to the
// step's output.
struct Logits {
  static constexpr OpTraits kTraits{"output head", OpKind::kMatmul};
  Linear linear;
  float soft_cap = 0;  // Zero means none.

  NodeIds inputs() const { return {linear.input}; }
};

// A mixture of experts. Each row goes through the gated MLPs that its router's logits choose, and
// their results are weighed and summed. Each weight is the experts' matrices, one below another.
struct Experts {
  static constexpr OpTraits kTraits{"mixture of experts", OpKind::kExperts};
  NodeId input;
  NodeId router_logits;
  Routing routing;
  std::optional<WeightId> score_bias;  // It counts in choosing the experts, but not in weighing.
  WeightId gate;
  WeightId up;
  WeightId down;
  Activation activation;

  NodeIds inputs() const { return {input, router_logits}; }
  std::array<WeightId, 3> matrices() const { return {gate, up, down}; }
};

// ---- Attention ----

struct KeysAndValues {
  NodeId keys;
  NodeId values;
};

// Transformer-XL's: each score gains the product of its query here and the row of `keys` for its
// distance. Those are made from RelativePositions.
struct RelativeTerms {
  NodeId queries;
  NodeId keys;
};

// Its KV cache says how many key heads there are, and which keys a query sees.
struct Attention {
  static constexpr OpTraits kTraits{"attention", OpKind::kAttention};
  NodeId queries;
  std::optional<KeysAndValues> added;  // To the cache, first. Without them another node fills it.
  std::size_t cache;
  std::size_t head_dim;
  float scale;
  float soft_cap = 0;  // Of the scores. Zero means none.
  std::optional<RelativeTerms> relative;
  // Each score gains this table's entry for the bucket of its distance, and for its head.
  std::optional<WeightId> distance_bias;

  NodeIds inputs() const {
    NodeIds all{queries};
    if (added) all.insert(all.end(), {added->keys, added->values});
    if (relative) all.insert(all.end(), {relative->queries, relative->keys});
    return all;
  }
};

// Fills the KV cache that a decoder's cross-attention reads. It has no value.
struct WriteKvCache {
  static constexpr OpTraits kTraits{"cross-attention KV", OpKind::kAttention};
  KeysAndValues added;
  std::size_t cache;

  NodeIds inputs() const { return {added.keys, added.values}; }
};

// ---- Recurrences ----

// A causal depthwise convolution: after * activation(conv(before * input) + bias).
struct CausalConv {
  static constexpr OpTraits kTraits{"causal convolution", OpKind::kRecurrent};
  struct Gates {
    NodeId before;
    NodeId after;
  };
  NodeId input;
  std::optional<Gates> gates;
  WeightId weight;  // A row for each tap.
  std::optional<WeightId> bias;
  std::optional<Activation> activation;
  std::size_t state;

  NodeIds inputs() const {
    return gates ? NodeIds{input, gates->before, gates->after} : NodeIds{input};
  }
};

// Gated DeltaNet's rule.
struct DeltaRule {
  static constexpr OpTraits kTraits{"delta rule", OpKind::kRecurrent};
  NodeId packed;     // Queries, keys and values, side by side.
  NodeId decays;     // These two have a column for each value head.
  NodeId strengths;  // Beta, before its sigmoid.
  DeltaHeads heads;
  WeightId decay_scale;  // The decay is exp(scale x softplus(decays + bias)).
  WeightId decay_bias;
  float epsilon;
  std::size_t state;

  NodeIds inputs() const { return {packed, decays, strengths}; }
};

// ---- Convolutions that look both ways, with zeros past either end ----

// im2col: each column's values in the `taps` rows around every `stride`th row.
struct Unfold {
  static constexpr OpTraits kTraits{"unfold", OpKind::kNeighbours};
  NodeId input;
  std::size_t taps;
  std::size_t stride;
};

struct DepthwiseConv {
  static constexpr OpTraits kTraits{"depthwise convolution", OpKind::kNeighbours};
  NodeId input;
  std::size_t taps;
  WeightId weight;  // A row for each tap.
  std::optional<WeightId> bias;
  bool is_causal = false;  // Its taps end at the row, and are not centred on it.
  std::optional<History> history;

  std::size_t rows_behind() const { return is_causal ? taps - 1 : taps / 2; }
};

// FastConformer's stack of 3 x 3 convolutions, each of which halves both rows and columns. All but
// the first are separable, and so have two layers. A row of the result is [channel][column].
//
// With a history it is causal: a row of the result ends with the last of its own input rows. The
// first has only that one, and the rest of its rows are padding. Columns are padded by two before
// them and one after, where otherwise it is one on each side.
struct Subsample {
  static constexpr OpTraits kTraits{"subsampling", OpKind::kNeighbours};
  struct Layer {
    WeightId weight;
    WeightId bias;
  };
  NodeId input;
  std::size_t channels;
  std::vector<Layer> layers;
  std::optional<History> history;

  std::size_t stages() const { return (layers.size() + 1) / 2; }
  std::size_t leading_columns() const { return history ? 2 : 1; }
  std::size_t columns_after(std::size_t columns, std::size_t halvings) const {
    for (; halvings > 0; --halvings) columns = columns / 2 + leading_columns() - 1;
    return columns;
  }
};

// The same as Gemma 4 has it: two full convolutions, each followed by a layer norm over its
// channels and a ReLU. A row of the result is [column][channel].
struct DenseSubsample {
  static constexpr OpTraits kTraits{"dense subsampling", OpKind::kNeighbours};
  struct Layer {
    WeightId weight;  // A row for each tap of each input channel.
    WeightId norm_weight;
  };
  NodeId input;
  std::array<Layer, 2> layers;
  float epsilon;
};

// Attention to the last few rows, which are too few to be worth a KV cache. A score is
// cap x tanh(query . (key_scale x key + the key for its distance) / cap).
struct LocalAttention {
  static constexpr OpTraits kTraits{"local attention", OpKind::kNeighbours};
  NodeId queries;
  NodeId keys;
  NodeId values;
  NodeId distance_keys;    // Row d is for the distance d.
  WeightId query_factors;  // For each channel of a head. They multiply the query, with the scale.
  std::size_t window;      // Its own row included.
  float query_scale;
  float key_scale;
  float soft_cap;

  NodeIds inputs() const { return {queries, keys, values, distance_keys}; }
};

// A cache-aware FastConformer's attention, with Transformer-XL's relative positions. Rows come in
// chunks. Each sees all of its own chunk, and as many whole chunks before as fit in its history.
struct ChunkAttention {
  static constexpr OpTraits kTraits{"chunked attention", OpKind::kNeighbours};
  NodeId queries;
  NodeId distance_queries;
  KeysAndValues added;
  WeightId distance_keys;  // A row for each distance from a key to its query, the greatest first.
  std::size_t head_dim;
  float scale;
  std::size_t longest_chunk;
  History keys;
  History values;

  NodeIds inputs() const { return {queries, distance_queries, added.keys, added.values}; }
  std::size_t greatest_distance() const { return keys.rows + longest_chunk - 1; }
  // For the chunk of this many rows that starts at `position`.
  std::size_t first_visible(std::size_t position, std::size_t chunk) const {
    return position - std::min(position, keys.rows / chunk * chunk);
  }
};

// ---- Pooling ----

// A row for each square of the step's grid: its rows side by side (a pixel shuffle), or their mean.
struct PoolSquares {
  static constexpr OpTraits kTraits{"pooling of squares", OpKind::kPooling};
  NodeId input;
  std::size_t side;
  bool averages;
};

// A row for each of the step's sequences.
struct PoolSequences {
  static constexpr OpTraits kTraits{"pooling of sequences", OpKind::kPooling};
  NodeId input;
  Pooling pooling;
};

}  // namespace ops

using Op =
    std::variant<ops::TokenEmbedding, ops::PositionEmbedding, ops::ResizedPositionEmbedding,
                 ops::GridPositionEmbedding, ops::DistanceSinusoids, ops::RelativePositions,
                 ops::FloatInput, ops::InjectRows, ops::Output, ops::Norm, ops::Rope, ops::Affine,
                 ops::Add, ops::Multiply, ops::Scale, ops::Clamp, ops::Slice, ops::Concatenate,
                 ops::RepeatColumns, ops::Activate, ops::Linear, ops::Logits, ops::Experts,
                 ops::Attention, ops::WriteKvCache, ops::CausalConv, ops::DeltaRule, ops::Unfold,
                 ops::DepthwiseConv, ops::Subsample, ops::DenseSubsample, ops::LocalAttention,
                 ops::ChunkAttention, ops::PoolSquares, ops::PoolSequences>;

// By Op::index().
inline constexpr auto kOpTraits = []<typename... Ops>(const std::variant<Ops...>* /*op*/) {
  return std::array{Ops::kTraits...};
}(static_cast<const Op*>(nullptr));

// Calls `visitor` if the operation is of one of these kinds. It must take every one that is.
template <OpKind... Kinds, typename Visitor>
void visit_kinds(const Op& op, const Visitor& visitor) {
  const auto visit_one = [&]<typename T>(const T& each) {
    if constexpr (((T::kTraits.kind == Kinds) || ...)) visitor(each);
  };
  std::visit(visit_one, op);
}

// Some operations that a back end treats alike, such as those that it declines.
template <typename... Ops>
struct OpList {
  template <typename T>
  static constexpr bool kHas = (std::is_same_v<T, Ops> || ...);

  static bool has([[maybe_unused]] const Op& op) {
    return (std::holds_alternative<Ops>(op) || ...);
  }
};

}  // namespace sedum
