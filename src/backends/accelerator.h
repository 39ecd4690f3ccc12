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
#include "platform/reservation.h"

namespace sedum {

// All that these refer to outlives the accelerator and its states.
struct AcceleratorContext {
  const ModelGraphs& model;
  const Weights& weights;
  const Mapping& file;  // The weights lie in it.
  Backend& cpu;
  const Kernels& kernels;  // These two are for the little that stays on the host.
  Pager& pager;
  std::function<Status()> verify_weights;  // It reads them all.
  std::string cache_folder;  // This model's own, for what was compiled. Empty if there is none.
  // For every byte that it or its states take, on the host or the device, before they take it.
  std::function<Result<SharedReservation>(std::size_t bytes)> reserve;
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
  // If so, it cannot run a step on one of the CPU's.
  virtual bool has_own_states() const = 0;
  // Of weights, held apart from the file.
  virtual std::size_t copied_bytes() const = 0;
  // Asked only about work that the model has.
  virtual WorkReport report(Work work) const = 0;
};

// Fails if the graph has any of the operations in `Declined`, which is an OpList, or a form of
// another that only the CPU has.
template <typename Declined>
Status check_none_declined(const ModelGraphs& model, const Graph& graph) {
  const auto decline = [](std::string_view what) {
    return fail(ErrorKind::kUnsupported, "it does not implement the {}", what);
  };
  if (graph.input.kind == InputKind::kRows) return decline(graph.name);
  for (const Node& node : graph.nodes) {
    if (Declined::has(node.op)) return decline(node.traits().name);
    if (const auto* conv = node.as<ops::DepthwiseConv>(); conv != nullptr && conv->is_causal)
      return decline("causal convolution in an encoder");
    const auto* attention = node.as<ops::Attention>();
    if (attention == nullptr) continue;
    if (attention->soft_cap > 0) return decline("soft cap on attention scores");
    if (!graph.is_decoder() && model.kv_caches[attention->cache].window > 0)
      return decline("sliding window in an encoder");
  }
  return {};
}

// Each fails, with the reason, if its runtime or device is absent, or if it would take no work.
Result<std::unique_ptr<Accelerator>> start_npu(const AcceleratorContext& context);
Result<std::unique_ptr<Accelerator>> start_vulkan(const AcceleratorContext& context);

}  // namespace sedum
