// A model as a list of coarse operations. Family code builds it once; a back end lowers it.
//
// A value is rows x columns, with a row for each token. Heads and masks are attributes, so there
// are no transposes, no mask tensors and no control flow.
//
// A graph's first nodes may be an encoder, whose rows are stretches of sound, patches of an image,
// or the tokens of texts to embed. A step runs either those, on all its rows at once, or the rest,
// on tokens. The two meet only in caches, or in features that the caller carries over.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/activation.h"
#include "base/result.h"
#include "graph/embedding.h"
#include "graph/sight.h"
#include "nn/audio_config.h"

namespace sedum {

using NodeId = std::size_t;
using WeightId = std::size_t;

inline constexpr std::size_t kMaxFilterTaps = 63;
inline constexpr std::size_t kDistanceBuckets = 32;

enum class Op {
  kEmbed,     // The weight's row for each token.
  kPosition,  // The weight's row for each position, from row `index` on.
  // The same for a tile's patches, from a table that was learned on a grid with a side of `group`.
  kResizedPosition,
  kOverlay,  // Its input, but with a tower's features in the rows of image tokens.
  kFrames,   // The step's frames or patches, and zeros past them.
  // Sines and cosines in turn, at the frequencies of RoPE table `index`, of each distance from one
  // row to another, the greatest first.
  kOffsets,
  kNorm,    // Over each `group` of columns: RMS, or a layer norm if it `centres`. The weight is
            // optional.
  kLinear,  // With an optional bias.
  kRope,    // Turns each head of `group` columns by the row's position; `index` is its table.
  // Over cache `index`. Inputs are queries, keys and values, or only queries if an earlier node
  // fills the cache. With two more, each score gains inputs[3] . inputs[4] at the key's distance.
  // With a weight, it gains that table's entry for the bucket of the distance, and for the head.
  kAttention,
  kRemember,  // Fills cache `index` with keys and values, in heads of `group` columns.
  // Causal and depthwise, with an optional bias and activation; `index` is its recurrence. With
  // three inputs it is inputs[2] x conv(inputs[0] x inputs[1]).
  kConvolve,
  // The gated delta rule; `index` is its recurrence. Inputs are the queries, keys and values side
  // by side, and each value head's decay and strength. The weight scales the decay, after its bias.
  kDeltaRule,
  kUnfold,  // Each column's values in `group` neighbouring rows, around every `index`th row.
  kFilter,  // Depthwise, centred on each row, with an optional bias.
  // A stack of 3 x 3 convolutions that each halve time and frequency, with `group` channels. All
  // but the first are separable. A row of the result is [channel][frequency].
  kSubsample,
  kMergePatches,    // The rows of each square of patches with a side of `group`, side by side,
  kAveragePatches,  // or their mean.
  kPoolTexts,       // A row for each text.
  kFeatures,        // Ends an encoder, whose result is its input.
  kAffine,          // Times the weight, plus the bias. Either is optional.
  kAdd,
  kMultiply,
  kScale,  // By `scale`, or by a weight of one number.
  kSlice,  // Columns from `index` on.
  kActivate,
  kHead,  // A linear layer whose outputs are the logits, soft-capped at any `scale`. It comes last.
};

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

struct Node {
  Op op;
  std::size_t columns;
  std::vector<NodeId> inputs;  // Always earlier nodes.
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
  std::size_t group = 0;
  std::size_t index = 0;
  float epsilon = 0;  // Of a norm.
  float scale = 0;
  std::optional<Activation> activation;
  DeltaHeads delta;
  bool centres = false;
  std::size_t pace = 0;         // Its rows for each row of the step. The builder fills this in.
  bool is_pooled = false;       // It has a row for each text instead.
  std::vector<WeightId> stack;  // For subsampling: each convolution's weight, and then its bias.

  bool multiplies() const { return op == Op::kLinear || op == Op::kHead; }
  bool writes_state() const {
    return op == Op::kConvolve || op == Op::kDeltaRule || op == Op::kRemember ||
           (op == Op::kAttention && inputs.size() > 1);
  }
  bool pools() const {
    return op == Op::kMergePatches || op == Op::kAveragePatches || op == Op::kPoolTexts;
  }
  bool reads_neighbours() const {
    return op == Op::kUnfold || op == Op::kFilter || op == Op::kSubsample || pools();
  }
  bool is_relative() const { return op == Op::kAttention && inputs.size() == 5; }
};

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
  };

  std::string name;
  RowPart part;
  Change change = Change::kNone;
};

// A weight that is neither gathered from nor multiplied by is a vector, or a few of them.
struct WeightSpec {
  std::string name;  // In a model file.
  std::size_t rows;
  std::size_t columns;
  bool gathered = false;
  bool multiplied = false;
  Origin origin;

  bool is_vector() const { return !gathered && !multiplied; }
};

// The keys and values that one attention layer keeps. A back end lays them out; a session owns
// them.
struct CacheSpec {
  std::string name;
  std::size_t heads;
  std::size_t head_dim;
  std::size_t window = 0;   // A query sees this many positions, its own included. Zero means all.
  bool is_whole = false;    // It holds an encoder's rows, and every query sees them all.
  bool is_passing = false;  // It serves one text or tile, and lasts only as long as its node runs.

  // The first position that a query at `position` sees.
  std::size_t first_seen(std::size_t position) const {
    return window == 0 || position < window ? 0 : position + 1 - window;
  }
};

// Radians per position, for each pair of a head's channels (i, i + pairs). Channels past the pairs
// are left alone.
struct RopeTable {
  std::vector<float> frequencies;
  float magnitude = 1;
  // Sessions whose context is longer than `short_context` use these instead, if there are any.
  std::vector<float> long_frequencies;
  std::size_t short_context = 0;

  std::size_t pairs() const { return frequencies.size(); }
  const std::vector<float>& frequencies_for(std::size_t context) const {
    return long_frequencies.empty() || context <= short_context ? frequencies : long_frequencies;
  }
  bool operator==(const RopeTable&) const = default;
};

struct ModelSpec {
  std::vector<Node> nodes;
  std::vector<WeightSpec> weights;  // In order of first use.
  std::vector<CacheSpec> caches;
  std::vector<RopeTable> ropes;
  std::vector<std::size_t> recurrences;  // How many floats each carries from token to token.
  // Tensors that a checkpoint may hold to no purpose. One that ends in a dot starts such names.
  std::vector<std::string> ignored;
  std::vector<NodeId> layer_ends;  // The residual stream, after each layer.
  std::string family;
  std::size_t layers = 0;
  std::size_t context_length = 0;
  std::optional<AudioConfig> hearing;  // An encoder has one of these three.
  std::optional<VisionConfig> sight;
  std::optional<Embedding> embedding;
  std::size_t encoder_nodes = 0;

  bool ignores(std::string_view tensor) const {
    return std::ranges::any_of(ignored, [&](const std::string& name) {
      return name.ends_with('.') ? tensor.starts_with(name) : tensor == name;
    });
  }

  std::string_view task() const { return hearing ? "speech" : embedding ? "embed" : "chat"; }
  bool has_decoder() const { return encoder_nodes < nodes.size(); }
  bool takes_tokens() const { return has_decoder() || embedding; }
  std::size_t vocabulary_size() const {
    return embedding ? weights[*nodes[0].weight].rows : nodes.back().columns;
  }
  std::size_t feature_width() const { return nodes[encoder_nodes - 1].columns; }
  // The encoder's, at a pace of one, for this many floats of frames or patches.
  std::size_t rows_for_frames(std::size_t floats) const {
    return hearing ? hearing->rows_for(floats / hearing->bins)
                   : sight->tokens_for(floats / sight->patch_floats());
  }
  // How many tokens one step must be able to take together.
  std::size_t least_step() const {
    return sight && sight->is_bidirectional ? sight->tokens_for(sight->most_patches) : 1;
  }

  // Where a step can show the residual stream: half-way, at three quarters and at the end. Stored
  // calibrations depend on this choice.
  std::array<NodeId, 3> taps() const {
    const auto after = [&](std::size_t quarters) {
      return layer_ends[(layer_ends.size() * quarters - 1) / 4];
    };
    return {after(2), after(3), after(4)};
  }
  std::size_t width() const { return nodes[layer_ends.back()].columns; }

  // The longest context that turns positions as the model was first trained to.
  std::size_t default_context() const {
    std::size_t length = context_length;
    for (const RopeTable& table : ropes)
      length = std::min(length, table.short_context == 0 ? length : table.short_context);
    return length;
  }

  // Sessions can share what they computed only if they agree in this.
  bool uses_long_rope(std::size_t context) const {
    return std::ranges::any_of(ropes, [&](const RopeTable& table) {
      return &table.frequencies_for(context) != &table.frequencies;
    });
  }

  // How long a text can grow before any of its state is lost.
  std::size_t lossless_length() const {
    std::size_t length = recurrences.empty() ? context_length : 0;
    for (const CacheSpec& cache : caches)
      length = std::min(length, cache.window == 0 ? length : cache.window);
    return length;
  }

  // Whether a state can go back to any token of a text this long.
  bool can_rewind_within(std::size_t context) const { return lossless_length() >= context; }

  std::size_t parameters() const {
    std::size_t count = 0;
    for (const WeightSpec& weight : weights) count += weight.rows * weight.columns;
    return count;
  }
};

}  // namespace sedum
