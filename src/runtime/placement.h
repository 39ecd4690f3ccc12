// Which back end runs a model, and why. The CPU's is always there, with room kept for its scratch,
// so falling back to it cannot fail for want of memory.
//
// "auto" goes by stored measurements, and without one loads nothing: just to list a machine's GPUs
// can take more time and memory than opening a model does.
#pragma once

#include <mutex>

#include "backends/accelerator.h"
#include "base/json.h"
#include "runtime/accelerator_cache.h"

namespace sedum {

// Once it has chosen, it is safe from any thread.
class Placement {
 public:
  static Status check_choice(std::string_view choice);

  // `base` is the CPU's back end or the reference.
  explicit Placement(std::unique_ptr<Backend> base) : base_(std::move(base)) {}

  // An accelerator that will not start is no error. It fills in the context's folder and its way to
  // reserve.
  Status choose(std::string_view choice, const AcceleratorContext& context,
                const AcceleratorCache& cache);

  Backend& base() const { return *base_; }
  // Null if there is none. A holder keeps it alive through abandon().
  std::shared_ptr<Accelerator> accelerator() const;
  std::shared_ptr<Backend> current() const;
  // All that accelerators and their states hold of the ceiling.
  std::size_t held_bytes() const { return held_bytes_; }

  // For good, since a device that was lost once would otherwise cost a whole prefill each time.
  void abandon(const Error& cause);

  // Whether states that the CPU now holds may have been begun by an accelerator.
  bool has_abandoned() const { return has_abandoned_; }

  // Adds its fields to a model's description.
  void describe(const ModelGraphs& model, Json& description) const;

 private:
  Result<std::unique_ptr<Accelerator>> start(std::string_view name, AcceleratorContext context,
                                             const AcceleratorCache& cache);
  Result<Measurements> measure(const AcceleratorContext& context, const AcceleratorCache& cache);
  void choose_fastest(const AcceleratorContext& context, const AcceleratorCache& cache);
  void settle(std::string_view name, Result<std::unique_ptr<Accelerator>> started,
              std::string reason);

  std::shared_ptr<Backend> base_;
  std::atomic<std::size_t> held_bytes_ = 0;
  std::atomic<bool> has_abandoned_ = false;
  Measurements measurements_;
  mutable std::mutex mutex_;
  std::shared_ptr<Accelerator> accelerator_;
  std::string reason_;                                        // For the current back end.
  std::map<std::string, std::string, std::less<>> statuses_;  // Of each accelerator.
  bool has_fallen_back_ = false;
};

}  // namespace sedum
