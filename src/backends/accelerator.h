// A back end on a device that may be absent, slower than the CPU, or taken away at any moment.
//
// It has no fallback of its own. After any error from a step, other than a cancellation, the
// runtime destroys it and goes on with the CPU.
#pragma once

#include <optional>
#include <string>

#include "backends/backend.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/pager.h"

namespace sedum {

// Room under the memory ceiling, held for as long as any copy of this lasts. It can be let go of on
// any thread.
using Room = std::shared_ptr<void>;

// All that these refer to outlives the accelerator and its states.
struct AcceleratorSetting {
  const ModelSpec& graph;
  const Weights& weights;
  const Mapping& file;  // The weights lie in it.
  Backend& cpu;
  std::size_t threads;
  const Kernels& kernels;  // These two are for the little that stays on the host.
  Pager& pager;
  std::function<Status()> verify_weights;  // It reads them all.
  std::string cache_folder;  // This model's own, for what was compiled. Empty if there is none.
  // For every byte that it or its states take, on the host or the device, before they take it.
  std::function<Result<Room>(std::size_t bytes)> claim;
};

enum class Work { kEncode, kPrefill, kDecode };

struct WorkReport {
  bool is_taken = false;
  std::string note;                      // Why not, or else anything worth knowing about how.
  std::optional<double> accepted_share;  // Of the graph's nodes, if a provider chooses among them.
  std::size_t steps = 0;                 // That the device has run.
};

// name(), new_state() and the functions here are called from any thread, even during a step.
class Accelerator : public Backend {
 public:
  // With its driver's version, so that a measurement does not outlast an update.
  virtual std::string device() const = 0;
  // Whether the CPU is standing in for the hardware.
  virtual bool is_emulated() const = 0;
  // Of weights, held apart from the file.
  virtual std::size_t copied_bytes() const = 0;
  // Asked only about work that the graph has.
  virtual WorkReport report(Work work) const = 0;
};

// Each fails, with the reason, if its runtime or device is absent, or if it would take no work.
Result<std::unique_ptr<Accelerator>> start_npu(const AcceleratorSetting& setting);
Result<std::unique_ptr<Accelerator>> start_vulkan(const AcceleratorSetting& setting);

}  // namespace sedum
