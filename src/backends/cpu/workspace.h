// All the scratch memory of a step, as one arena that is sized before the first token. Pages that a
// short step does not reach are never touched, and so cost nothing.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/plan.h"
#include "backends/routing.h"
#include "base/build.h"
#include "kernels/table.h"
#include "platform/mapping.h"

namespace sedum {

// Queries that one item of attention takes through the cache together.
inline constexpr std::size_t kQueriesPerItem = 48;
// Partial results that there is room for, when a step has too few queries to share out and its
// chunks are shared out instead.
inline constexpr std::size_t kSharedPartials = 2048;

// Rows of its result that one item of subsampling makes.
inline constexpr std::size_t kSubsampledRows = 4;

// Weights that are not resident are fetched about this many bytes at a time. In a browser each
// fetch is a round trip to another thread.
inline constexpr std::size_t kFetchedBytes = kIsWeb ? 1 << 20 : 1 << 18;

// The weights push all else out of the cache, and inputs were last written by another core. Asking
// for them all at once makes those misses overlap.
inline void prefetch(const void* start, std::size_t bytes) {
  for (std::size_t offset = 0; start != nullptr && offset < bytes; offset += kLineBytes) {
    __builtin_prefetch(static_cast<const std::uint8_t*>(start) + offset);
  }
  // GCC takes a function that only prefetches to have no effect, and would drop the calls to it.
  __asm__ volatile("");
}

struct Buffer {
  float* data;
  std::size_t stride;

  float* row(std::size_t index) const { return data + index * stride; }
};

// Hands out pieces of an arena. With no arena, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::uint8_t* base = nullptr) : base_(base) {}

  template <typename T>
  T* take(std::uint64_t count) {
    const std::uint64_t offset = used_;
    used_ += round_up_64(count * sizeof(T), 128);
    return base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + offset);
  }

  // Rows are an odd number of cache lines apart, so that a column does not fall into one cache set.
  Buffer buffer(std::size_t rows, std::size_t columns) {
    const std::size_t stride = padded_width(columns) + 16;
    return {take<float>(std::uint64_t{rows} * stride), stride};
  }

  // A sum that does not fit gives a size that cannot be allocated.
  std::size_t used() const { return saturated_size(used_); }

 private:
  std::uint8_t* base_;
  std::uint64_t used_ = 0;
};

// An assignment is one row's visit to one expert.
struct ExpertScratch {
  ExpertChoice* choices;  // [row][choice]
  Buffer rows;            // After the prologue and any Hadamard transform.
  std::uint8_t* inputs;   // Each expert's MatmulInput.
  // For each assignment, in order of expert: its gate and up side by side, and then its result.
  Buffer results;
};

struct WorkerScratch {
  float* row;                    // As wide as any input or head, padded.
  float* second_row;             // The same.
  std::uint8_t* panel;           // For the kernels.
  std::uint8_t* fetched;         // kFetchedBytes, or a panel of any weight if that is more.
  float* gates;                  // 2 x rows x kPanelRows.
  float* decoded;                // A panel of weights that no kernel reads as they are.
  DeltaGates* delta_gates;       // One for each row.
  float* partials;               // 2 x kQueriesPerItem of them.
  float* chunk;                  // For chunked attention.
  std::array<float*, 3> planes;  // For subsampling: two stages' rows, and one row in the making.
  Buffer distance_scores;        // Of an item's queries, with each of the offsets.
  std::uint8_t* blocks;          // For transient attention: one head's keys and values,
  std::uint8_t* queries;         // an item's encoded queries,
  float* distance_biases;        // and the head's bias for each distance.
};

struct Workspace {
  struct Sizes {
    std::size_t block_rows;
    std::size_t step_rows;  // More than that only for an encoder.
    std::size_t workers;
    std::size_t transient_rows = 0;  // Of the longest sequence or grid, in whole chunks.

    bool operator==(const Sizes&) const = default;
  };
  static std::size_t bytes_for(const ModelGraphs& model, const Weights& weights, const Plan& plan,
                               Sizes sizes);
  static Result<Workspace> create(const ModelGraphs& model, const Weights& weights,
                                  const Plan& plan, Sizes sizes);

  Mapping arena;
  std::vector<Buffer> buffers;
  std::vector<WorkerScratch> workers;
  std::vector<Buffer> angles;  // For each RoPE table and row: cosines, then sines.
  std::uint8_t* matmul_input;  // A linear stage's.
  ExpertScratch experts;
  Buffer few_ups;         // The second of a gated pair, for up to kMaxGemvRows rows.
  std::uint8_t* queries;  // Encoded, as [key head][row][query head].
  float* shared_partials;
  float* distance_keys;  // [head][block of offsets][channel][offset]
};

}  // namespace sedum
