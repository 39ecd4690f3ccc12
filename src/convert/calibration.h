// Runs the unconverted model on a short text, to learn what its layers' inputs look like.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "base/progress.h"
#include "base/token.h"
#include "convert/cache_plan.h"
#include "convert/feedback.h"
#include "graph/weights.h"
#include "nn/model_spec.h"
#include "platform/file.h"
#include "platform/thread_pool.h"

namespace sedum {

// Keeps each layer's input directions on disk, from calibrating until its weights are rounded.
// Together they would take more memory than all the rest of a small model's conversion.
class DirectionsFile {
 public:
  // The default stands for no directions.
  struct Entry {
    std::uint64_t offset = 0;
    std::size_t floats = 0;
    std::size_t rank = 0;
    double damping = 1;
  };

  explicit DirectionsFile(File scratch) : file_(std::move(scratch)) {}

  Result<Entry> add(const InputDirections& inputs);
  Result<InputDirections> read(const Entry& entry) const;

 private:
  File file_;
  std::uint64_t size_ = 0;
};

// Weights that read one input. They share their smoothing scales, so that it is quantised once for
// all of them.
struct Siblings {
  std::vector<WeightId> weights;
  std::vector<float> smoothing;
  DirectionsFile::Entry inputs;
};

// What one layer's experts' down projections read. See experts.h.
struct ExpertInputs {
  ops::Experts op;
  std::vector<std::vector<float>> smoothing;  // These two are by expert.
  std::vector<DirectionsFile::Entry> inputs;
};

struct Calibration {
  std::vector<Siblings> groups;  // In order of use.
  std::vector<ExpertInputs> experts;
  std::vector<CachePlan> caches;
};

// The unconverted model.
struct Original {
  const ModelSpec& spec;
  const Weights& weights;                           // With f32 caches.
  std::vector<std::vector<double>> column_squares;  // Sums, by WeightId.
  std::span<const Token> tokens;                    // Of the calibration text.
  std::span<const Sequence> texts;                  // Within those, for an embedding model.
  std::vector<float> frames;                        // For an audio encoder.
  DirectionsFile& directions;
  std::set<WeightId> on_grid;  // Those that are stored as they are, and so need no rounding.
};

enum class Learning { kCaches, kEverything };

Result<Calibration> calibrate(const Original& model, const Kernels& kernels, ThreadPool& pool,
                              Learning learning, const Progress& progress);

// For a draft head and a transducer's small networks. What they are given comes from a search, or
// from another file, so the inputs of their layers are taken to be even.
std::vector<Siblings> group_unmeasured(const Original& model);

// How many samples of sound a speech model is calibrated on.
std::size_t calibration_samples(const AudioConfig& audio);

// The most memory that calibrating takes, besides its result. Only the weights' shapes and
// encodings matter, and `texts` only for an embedding model.
Result<std::size_t> calibration_bytes(const ModelSpec& spec, const Weights& weights,
                                      std::size_t tokens, std::span<const Sequence> texts,
                                      const Kernels& kernels, ThreadPool& pool, Learning learning);

}  // namespace sedum
