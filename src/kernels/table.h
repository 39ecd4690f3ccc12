// Every kernel, for one instruction set. Kernels have no threads, no allocation and no state.
//
// The algorithms are written once, in generic/, over a small struct of vector operations that each
// instruction set supplies. All sets round alike, so apart from the float products they give the
// same bits. Each set is one translation unit with its own compiler flags. Such a unit must emit no
// function that the linker could share, so it uses nothing from the standard library.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/activation.h"
#include "quant/block_layout.h"
#include "quant/cache_encoding.h"

namespace sedum {

// ---- Linear layers ----

// Up to this many rows are multiplied straight from the stored weights. For more, it pays to
// expand a panel of weights first.
inline constexpr std::size_t kFewRows = 8;
// Every set's panel divides this, so work should be split at its multiples.
inline constexpr std::size_t kPanelRows = 32;
// Every set's tile of activation rows divides this.
inline constexpr std::size_t kRowsPerPack = 12;

// Rows of int8 activations. Their layout is the kernel set's own, and depends on `rows`.
struct Activations {
  std::size_t rows;
  std::size_t groups;
  std::uint8_t* codes;    // `groups` x kGroupSize for each row, rounded up to kRowsPerPack rows.
  float* scales;          // One for each row.
  std::uint32_t* totals;  // One for each row.
  std::uint32_t* group_offsets;  // `groups` for each of up to kFewRows rows.
};

struct FloatRows {
  const float* values;
  std::size_t rows;
  std::size_t columns;
  std::size_t stride;
};

// out[row][output] = weights[output] . input[row] + bias[output] + addend[row][output]
struct Product {
  const std::uint8_t* weights;  // The first tile, or the first row of floats.
  std::size_t outputs;
  float* out;
  std::size_t stride;   // Of `out` and `addend`.
  const float* bias;    // Optional.
  const float* addend;  // Optional, and may be `out`.
  std::uint8_t* panel;  // Scratch of panel_bytes(), for more than kFewRows integer rows.
};

static constexpr std::size_t panel_bytes(std::size_t groups) {
  return (groups + 1) * kPanelRows * (kGroupSize + 2 * sizeof(std::uint32_t));
}

// Block encodings are not rotated, so each group of their inputs has a scale of its own.
struct ScaledGroup {
  std::uint8_t codes[kGroupSize];
  float scale;
  std::uint32_t start;  // Takes the bias of a signed dot product back out.
  float sums[3];        // Of what the codes stand for: each half, and the whole.
};

struct ScaledRows {
  std::size_t rows;
  std::size_t groups;
  ScaledGroup* values;  // [group][row]
};

// out[row][column] = scale x left[row] . right[:, column] + bias[column], in floats.
struct ColumnProduct {
  FloatRows left;
  const float* right;   // [left.columns][columns]
  std::size_t columns;  // A multiple of 16.
  float scale;
  const float* bias;  // Optional.
  float* out;
  std::size_t stride;
};

// ---- Recurrences ----

// One row of a causal depthwise convolution, over some of its columns.
struct ConvolutionRow {
  std::size_t size;
  const float* values;
  const float* factors;  // Optional. They multiply the values first.
  std::size_t taps;
  std::size_t stride;    // Of the weights and both histories.
  const float* weights;  // The oldest tap first.
  const float* bias;     // Optional.
  const float* history;  // The last `taps` - 1 inputs, the oldest first.
  float* new_history;    // May be `history`.
  float* out;
};

// A head's state is held in strips of this many value channels, as [strip][key channel][channel].
inline constexpr std::size_t kDeltaStrip = 16;

struct DeltaGates {
  float query_scale;  // These two normalise the row's query and key.
  float key_scale;
  float decay;
  float strength;
};

// For each row of one head:  S = decay x S;  S += key x strength x (value - key . S);  out = query
// . S
struct DeltaRows {
  std::size_t rows;
  std::size_t key_dim;    // A multiple of 4.
  std::size_t value_dim;  // A multiple of kDeltaStrip.
  const float* queries;
  const float* keys;
  const float* values;
  std::size_t stride;  // Of those three.
  const DeltaGates* gates;
  const float* state;
  float* new_state;
  float* out;
  std::size_t out_stride;
};

// ---- Attention ----

inline constexpr std::size_t kBlockPositions = 64;
// Softmax is taken over fixed chunks, which are then merged in order. That makes a query's result
// the same whether its chunks were done by one thread or many, alone or in a batch.
inline constexpr std::size_t kChunkBlocks = 4;
inline constexpr std::size_t kChunkPositions = kChunkBlocks * kBlockPositions;
// Neighbouring positions share words of the cache, so only one thread at a time may append within
// an aligned span of this many.
inline constexpr std::size_t kAppendSpan = 16;
inline constexpr std::size_t kHeadDimUnit = 16;  // Head sizes are multiples of this.

// One head's block of the cache: key scales, value scales, keys, values.
static constexpr std::size_t cache_block_bytes(std::size_t head_dim, std::size_t element_bytes) {
  return 2 * kBlockPositions * (sizeof(float) + head_dim * element_bytes);
}

inline constexpr std::size_t kQueryHeaderBytes = 16;
static constexpr std::size_t query_bytes(std::size_t head_dim) {
  return kQueryHeaderBytes + head_dim * sizeof(float);
}

// A softmax in progress: `head_dim` weighted sums, the greatest score, the sum of the weights.
static constexpr std::size_t partial_floats(std::size_t head_dim) { return head_dim + 16; }

// Counted from the start of a chunk.
struct KeyRange {
  std::uint16_t first;
  std::uint16_t end;
};

// Queries that share a key head, against one chunk of it.
struct AttentionChunk {
  std::size_t head_dim;
  std::size_t count;
  const std::uint8_t* queries;
  const KeyRange* visible;                   // For each query.
  const std::uint8_t* blocks[kChunkBlocks];  // May be null where no query looks.
  float* partials;
  const std::uint8_t* next_blocks[kChunkBlocks];  // Those that will be read next, to prefetch.
  const float* biases;  // Optional: added to each query's scores, which are powers of two.
  std::ptrdiff_t bias_stride;
};

struct AttentionKernels {
  std::size_t element_bytes;
  void (*append)(const float* key, const float* value, std::size_t head_dim, std::uint8_t* block,
                 std::size_t slot);
  // What was appended there, as it was rounded.
  void (*read)(const std::uint8_t* block, std::size_t slot, std::size_t head_dim, float* key,
               float* value);
  // Scores will be multiplied by `scale`.
  void (*encode_query)(const float* query, std::size_t head_dim, float scale, std::uint8_t* out);
  void (*attend)(const AttentionChunk& chunk);
};

// ---- Converting ----

inline constexpr std::size_t kMaxRank = 64;
inline constexpr std::size_t kRankUnit = 4;  // Ranks are multiples of this.

// One tile of weights to round. Its arrays have the tile's rows innermost.
struct Rounding {
  std::size_t width;
  IntegerFormat format;
  float* values;  // Each is replaced by itself less what it was rounded to.
  const float* scales;
  std::size_t rank;  // Of the error feedback, whose two arrays are [width][rank].
  const float* directions;
  const float* gains;
  std::uint8_t* sub_scales;
  std::uint8_t* codes;
};

// ---- The table ----

// In the row kernels, `out` may be any of the inputs.
struct Kernels {
  const char* name;

  float (*sum_squares)(const float* values, std::size_t size);
  // out = values x scale x factors. The factors are optional.
  void (*scale)(const float* values, float scale, const float* factors, std::size_t size,
                float* out);
  float (*sum)(const float* values, std::size_t size);
  // out = (values + shift) x scale x factors + bias. The factors and the bias are optional.
  void (*affine)(const float* values, float shift, float scale, const float* factors,
                 const float* bias, std::size_t size, float* out);
  // out = bias + the sum of rows[tap] x weights[tap]. The bias, and any of the rows, may be null.
  void (*filter)(const float* const* rows, const float* weights, std::size_t taps,
                 const float* bias, std::size_t size, float* out);
  void (*add)(const float* left, const float* right, std::size_t size, float* out);
  // out = activation(values) x factors. The factors are optional.
  void (*activate)(Activation activation, const float* values, const float* factors,
                   std::size_t size, float* out);
  // Turns each pair (values[i], values[i + half]) by its angle.
  void (*rope)(const float* values, const float* cosines, const float* sines, std::size_t half,
               float* out);
  // out = H(values x factors), in blocks of 16 to 128. The factors are optional.
  void (*hadamard)(const float* values, const float* factors, std::size_t size, std::size_t block,
                 float* out);
  // out = exp((values - shift) x scale), for values up to `shift`. Returns their sum.
  float (*exponentials)(const float* values, float shift, float scale, std::size_t size,
                        float* out);
  // The index of the first value above the threshold, or `size`.
  std::size_t (*find_above)(const float* values, std::size_t size, float threshold);

  void (*quantize)(const float* values, const Activations& activations, std::size_t row);
  // By IntegerFormat::index.
  void (*multiply_integers[kIntegerFormatCount])(const Product& product, const Activations& input);
  void (*multiply_f32)(const Product& product, const FloatRows& input);
  void (*multiply_f16)(const Product& product, const FloatRows& input);
  void (*multiply_bf16)(const Product& product, const FloatRows& input);
  void (*multiply_columns)(const ColumnProduct& product);
  void (*quantize_groups)(const float* values, const ScaledRows& to, std::size_t row);
  void (*multiply_blocks)(const Product& product, const BlockLayout& layout,
                          const ScaledRows& input);

  void (*convolve)(const ConvolutionRow& row);
  void (*delta_rule)(const DeltaRows& head);

  AttentionKernels attention[kCachePrecisionCount];  // By CachePrecision.
  void (*merge_partials)(float* running, const float* next, std::size_t head_dim);

  void (*round_tile)(const Rounding& job);

  // For measuring the machine. The first returns how many multiply-adds it did.
  std::uint64_t (*spin_multipliers)(std::size_t rounds);
  std::uint32_t (*read_bytes)(const std::uint8_t* bytes, std::size_t size);
};

extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvxVnniKernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kNeonKernels;
extern const Kernels kDotprodKernels;
extern const Kernels kI8mmKernels;

}  // namespace sedum
