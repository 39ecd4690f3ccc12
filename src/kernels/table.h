// The CPU kernels, as a table of function pointers. There is one table for each instruction set,
// called a kernel set, and select.h picks one at run time. A kernel has no threads, allocation or
// state: the caller splits the work and owns the memory.
//
// llama.cpp writes each quantised dot product again for each instruction set. Here an algorithm is
// written once, in generic/, as a template over a small struct of vector operations that each set
// supplies (see generic/vectors.h). All sets also round in the same order, so they give the same
// bits, except in the products with float weights. The scalar set is the one that the others are
// tested against.
//
// Each set is one translation unit with its own compiler flags. If it emitted an inline function
// that other units also have, the linker might keep the AVX-512 copy for all of them. So kernels
// use no function of the standard library, and the functions in this header are static.
//
// In a matrix product, a `row` is one token's activations and an `output` is one row of the weight
// matrix. quant/layout.h defines the units that weights are stored in: a tile is 16 outputs, a
// group is 32 columns, a quad is 4 columns, and a line is one quad of a whole tile, which is 64
// bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/activation.h"
#include "quant/block_layout.h"
#include "quant/cache_encoding.h"

namespace sedum {

// ---- Linear layers ----

// Up to this many rows take the GEMV path, which multiplies straight from the stored weights. More
// rows take the GEMM path, which first packs a few tiles of weights into a scratch panel.
inline constexpr std::size_t kMaxGemvRows = 8;
// The outputs in every set's panel divide this, so split work between threads at its multiples.
inline constexpr std::size_t kPanelRows = 32;
// The rows in every set's GEMM tile divide this, so allocate activations in its multiples.
inline constexpr std::size_t kRowsPerPack = 12;

// Activations quantised to int8, with one scale for each row. The caller allocates the arrays and
// Kernels::quantize fills them. The order of `codes` depends on the kernel set and on `rows`.
struct Activations {
  std::size_t rows;
  std::size_t groups;
  std::uint8_t* codes;    // `groups` x kGroupSize for each row, rounded up to kRowsPerPack rows.
  float* scales;          // One for each row.
  std::uint32_t* totals;  // The sum of each row's codes.
  // `groups` for one row, or else for each of kMaxGemvRows. They cancel the bias of stored codes.
  std::uint32_t* group_offsets;
};

struct FloatRows {
  const float* values;
  std::size_t rows;
  std::size_t columns;
  std::size_t stride;  // In floats, as are all strides here.
};

// out[row][output] = weights[output] . input[row] + bias[output] + addend[row][output]
struct Product {
  const std::uint8_t* weights;  // The first tile, or the first row of floats.
  std::size_t outputs;
  float* out;
  std::size_t stride;   // Of `out` and `addend`.
  const float* bias;    // Optional.
  const float* addend;  // Optional, and may be `out`.
  std::uint8_t* panel;  // Scratch of panel_bytes(), for more than kMaxGemvRows integer rows.
};

static constexpr std::size_t panel_bytes(std::size_t groups) {
  return (groups + 1) * kPanelRows * (kGroupSize + 2 * sizeof(std::uint32_t));
}

// One group of activations for GGUF weights, much like llama.cpp's block_q8_1. Those weights have
// had no Hadamard transform to spread the inputs' outliers, so each group needs a scale of its own.
struct ScaledGroup {
  std::uint8_t codes[kGroupSize];
  float scale;
  std::uint32_t dot_offset;  // Cancels the bias that some sets add in a signed dot product.
  float sums[3];             // scale x the sum of the codes: first half, second half, all.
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

// ---- Recurrent layers ----

// One token of a causal depthwise 1-D convolution, over `size` of its channels.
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

// A head's state matrix is cut into strips of this many value channels, so that one strip fits the
// L1 cache. Its layout is [strip][key channel][value channel].
inline constexpr std::size_t kDeltaStrip = 16;

struct DeltaGates {
  float query_scale;  // These two L2-normalise the row's query and key.
  float key_scale;
  float decay;
  float strength;  // Called beta in the Gated DeltaNet paper.
};

// The gated delta rule for one head, whose state is the matrix S. For each row, in order:
//   S = decay x S;  S += key x strength x (value - key . S);  out = query . S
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

// The KV cache is allocated in blocks of this many positions.
inline constexpr std::size_t kBlockPositions = 64;
// As in flash decoding, softmax is taken over chunks of the KV cache, and the partial results are
// merged. The chunks are fixed and are merged in order, so a query's result does not depend on the
// number of threads or on the other queries of its batch.
inline constexpr std::size_t kChunkBlocks = 4;
inline constexpr std::size_t kChunkPositions = kChunkBlocks * kBlockPositions;
// Neighbouring positions share words of the KV cache, so only one thread at a time may append
// within an aligned span of this many.
inline constexpr std::size_t kAppendSpan = 16;
inline constexpr std::size_t kHeadDimUnit = 16;  // Head sizes are multiples of this.

// One head's block of the KV cache holds key scales, value scales, keys and values, in that order.
static constexpr std::size_t cache_block_bytes(std::size_t head_dim, CachePrecision precision) {
  const CacheEncoding encoding = encoding_of(precision);
  return kBlockPositions *
         (2 * sizeof(float) + head_dim * (encoding.key_bits + encoding.value_bits) / 8);
}

// An encoded query is a header and then its values, with room for the widest encoding.
inline constexpr std::size_t kQueryHeaderBytes = 16;
static constexpr std::size_t query_bytes(std::size_t head_dim) {
  return kQueryHeaderBytes + head_dim * sizeof(float);
}

// A partial is one query's attention over some chunks, not yet normalised: `head_dim` weighted sums
// of values, the maximum score, the sum of the softmax weights, and padding to a whole vector.
static constexpr std::size_t partial_floats(std::size_t head_dim) { return head_dim + 16; }

// Positions first..end - 1, counted from the start of a chunk.
struct KeyRange {
  std::uint16_t first;
  std::uint16_t end;
};

// `count` encoded queries that share a KV head, against one chunk of that head's cache.
struct AttentionChunk {
  std::size_t head_dim;
  std::size_t count;
  const std::uint8_t* queries;
  const KeyRange* visible;                        // The keys that each query attends to.
  const std::uint8_t* blocks[kChunkBlocks];       // A block that no query sees may be null.
  float* partials;                                // The output: one for each query.
  const std::uint8_t* next_blocks[kChunkBlocks];  // Those that will be read next, to prefetch.
  const float* biases;  // Optional, and added to each query's scores. Scale them by log2(e).
  std::ptrdiff_t bias_stride;
  float soft_cap;  // Zero, or each score becomes cap x tanh(score / cap), before any bias.
};

// The kernels for one CacheEncoding. `slot` is a position within a block.
struct AttentionKernels {
  void (*append)(const float* key, const float* value, std::size_t head_dim, std::uint8_t* block,
                 std::size_t slot);
  // Decodes what `append` stored.
  void (*read)(const std::uint8_t* block, std::size_t slot, std::size_t head_dim, float* key,
               float* value);
  // Scores will be multiplied by `scale`.
  void (*encode_query)(const float* query, std::size_t head_dim, float scale, std::uint8_t* out);
  void (*attend)(const AttentionChunk& chunk);
};

// ---- Converting ----

inline constexpr std::size_t kMaxRank = 64;
inline constexpr std::size_t kRankUnit = 4;  // Ranks are multiples of this.

// One tile of weights to quantise. Arrays of weights are [column][row of the tile], and
// `sub_scales` is [group][row of the tile]. convert/feedback.h explains the error feedback.
struct Rounding {
  std::size_t width;
  IntegerFormat format;
  float* values;        // Each is replaced by its residual: itself minus its quantised value.
  const float* scales;  // One for each row.
  std::size_t rank;     // Of the error feedback, whose two arrays are [width][rank].
  const float* directions;
  const float* gains;
  std::uint8_t* sub_scales;  // These two are outputs, a signed byte each.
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
  void (*clamp)(const float* values, float least, float greatest, std::size_t size, float* out);
  // out = activation(values) x factors. The factors are optional.
  void (*activate)(Activation activation, const float* values, const float* factors,
                   std::size_t size, float* out);
  // Applies RoPE to each pair (values[i], values[i + half]).
  void (*rope)(const float* values, const float* cosines, const float* sines, std::size_t half,
               float* out);
  // out = the Hadamard transform of values x factors, in blocks of 16, 32, 64 or 128. The factors
  // are optional.
  void (*hadamard)(const float* values, const float* factors, std::size_t size, std::size_t block,
                   float* out);
  // out = exp((values - shift) x scale), for values up to `shift`. Returns their sum.
  float (*exponentials)(const float* values, float shift, float scale, std::size_t size,
                        float* out);
  // The index of the first value above the threshold, or `size`.
  std::size_t (*find_above)(const float* values, std::size_t size, float threshold);

  // Quantises one row of `activations`. Threads may fill different rows at once.
  void (*quantize)(const float* values, const Activations& activations, std::size_t row);
  // Indexed by IntegerFormat::index.
  void (*multiply_integers[kIntegerFormatCount])(const Product& product, const Activations& input);
  void (*multiply_f32)(const Product& product, const FloatRows& input);
  void (*multiply_f16)(const Product& product, const FloatRows& input);
  void (*multiply_bf16)(const Product& product, const FloatRows& input);
  void (*multiply_columns)(const ColumnProduct& product);
  // These two do for GGUF weights what `quantize` and `multiply_integers` do for Sedum's own.
  void (*quantize_groups)(const float* values, const ScaledRows& to, std::size_t row);
  void (*multiply_blocks)(const Product& product, const BlockLayout& layout,
                          const ScaledRows& input);

  void (*convolve)(const ConvolutionRow& row);
  void (*delta_rule)(const DeltaRows& head);

  AttentionKernels attention[kCachePrecisionCount];  // Indexed by index_of(CachePrecision).
  // Adds the partial of the next chunk to that of all earlier ones.
  void (*merge_partials)(float* running, const float* next, std::size_t head_dim);

  void (*round_tile)(const Rounding& job);

  // These measure the machine's peak arithmetic and memory bandwidth. The first returns how many
  // multiply-adds it did.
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
extern const Kernels kWasmPlainKernels;

// The sets that this browser's relaxed SIMD can run, by the width of their sums. Either may be
// null.
struct RelaxedKernels {
  const Kernels* narrow;
  const Kernels* wide;
};
RelaxedKernels relaxed_kernels();

}  // namespace sedum
