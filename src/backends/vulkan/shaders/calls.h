// What the host tells the shaders. This is both C++ and GLSL, so that the two cannot disagree. Each
// defines Count as a 32-bit word. Strides are in floats.

const Count kAbsent = 0xFFFFFFFFU;
const int kBindings = 8;
const int kBlockKeys = 64;  // Positions in a block of the cache.
const int kRunInputs = 16;  // Inputs that a thread of a tiled product takes at a time.
// The part of a product of many rows that one workgroup makes.
const int kPanelOutputs = 64;
const int kPanelInputRows = 32;
const int kPanelRuns = 4;  // At a time.
const int kPanelThreads = 64;
const int kFewFloatOutputs = 4;  // The same for a few rows and float weights.
const int kQueryLanes = 4;
const int kColumnThreads = 64;  // Of a shader with a thread for each column.

// Where a row stands in its own sequence.
struct Place {
  Count position;
  Count visible_end;  // Past the last position that it sees.
  Count first_row;    // Its sequence's rows in this step.
  Count end_row;
  Count tables;  // Where its chains are listed, each as the place of block zero's slot.
  Count encoder_rows;
  Count before;  // The slots of its recurrences. The first is absent at the start of a sequence.
  Count after;
};

// The forms that a row is left in.
const int kAsFloats = 0;
const int kAsRotatedBytes = 1;  // With one scale.
const int kAsGroupedBytes = 2;  // With a scale for each 32.

const int kNoNorm = 0;
const int kRmsNorm = 1;
const int kLayerNorm = 2;

const int kLinearly = 0;
const int kBySilu = 1;
const int kByGelu = 2;
const int kBySigmoid = 3;
const int kByTanh = 4;
const int kByExactGelu = 5;
const int kByRelu = 6;

const int kAlone = 0;
const int kPlusOther = 1;
const int kTimesOther = 2;
const int kUnlessOther = 3;  // The other's row takes its place, if the column after it is not zero.

struct RowsCall {
  Count source_stride;
  Count other_stride;
  Count result_stride;
  Count group;  // Columns that one workgroup takes.
  Count width;  // The same, with any zeros that pad them.
  Count norm;
  float epsilon;
  float scale;
  Count activation;
  Count combination;
  Count hadamard_block;
};

const int kF32Weights = 0;
const int kF16Weights = 1;
const int kBf16Weights = 2;

struct ProductCall {
  Count rows;
  Count outputs;
  Count columns;
  Count width;  // Of the padded input.
  Count result_stride;
  // The rest is for tiles, as in quant/block_layout.h. A rotated tile counts as one block.
  Count tile_bytes;
  Count block_bytes;
  Count floors;
  Count sub_scales;
  Count sub_floors;
  Count codes;
  Count zero;
  Count code_table[4];
};

// Which keys a query sees.
const int kMaskCausal = 0;
const int kMaskEncoder = 1;
const int kMaskSequence = 2;  // These two are in scratch, with a key for each row of the step.
const int kMaskCausalSequence = 3;

struct CacheCall {
  Count mask;
  Count chain;
  Count window;
  Count heads;
  Count sharing;  // Query heads for each of them.
  Count head_dim;
  Count hadamard_block;  // Zero if heads are not rotated.
};

struct HeadsCall {
  CacheCall cache;
  Count source_stride;
  Count is_normed;
  float epsilon;
  Count pairs;
  Count are_keys;
  // Only for a result in floats.
  Count result_stride;
  Count result_head_floats;
};

const int kNoBias = 0;
const int kBucketBias = 1;
const int kRelativeBias = 2;

struct AttentionCall {
  CacheCall cache;
  Count run_queries;  // Neighbouring queries of a key head that are sure to have the same blocks.
  Count splits;       // With more than one, each workgroup takes one block.
  float scale;
  Count stride;  // Of the node's result, and of a relative bias's inputs.
};

struct ConvolveCall {
  Count columns;
  Count stride;
  Count taps;
  Count activation;
};

struct DeltaCall {
  Count key_heads;
  Count value_heads;
  Count value_dim;
  Count is_interleaved;
  Count packed_stride;
  Count gate_stride;
  float epsilon;
};

const int kUnfolding = 0;
const int kFiltering = 1;
const int kHalving = 2;
const int kMixing = 3;
const int kMergingPatches = 4;
const int kAveragingPatches = 5;
const int kSummingTerms = 6;
const int kTakingMaximum = 7;

struct NeighboursCall {
  Count source_rows;
  Count source_columns;
  Count source_stride;
  Count columns;
  Count result_stride;
  Count group;  // Taps, channels, or the side of a square.
  Count step;   // Rows between windows, the source's channels, or the width of the grid.
  Count is_rectified;
  Count is_by_channel;  // A row of the result is [channel][bin], and not [bin][channel].
};
