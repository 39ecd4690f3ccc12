// The GPU's back end. It takes a whole model, and keeps its states on the device.
#include "backends/bundles.h"
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

// A shader keeps a head in shared memory, and a delta rule's keys in registers.
constexpr std::size_t kMostHeadChannels = 512;
constexpr std::size_t kMostDeltaChannels = 256;
// Of packed sequences, in one pass.
constexpr std::size_t kBundleTokens = 2048;

Status check_support(const Node& node, const Weights& weights) {
  const auto* attention = node.as<ops::Attention>();
  const auto* rope = node.as<ops::Rope>();
  const auto* rule = node.as<ops::DeltaRule>();
  if ((attention != nullptr && attention->head_dim > kMostHeadChannels) ||
      (rope != nullptr && rope->head_dim > kMostHeadChannels) ||
      (rule != nullptr && rule->heads.key_dim > kMostDeltaChannels)) {
    return fail(ErrorKind::kUnsupported,
                "it takes heads of up to {} channels, or {} in a delta rule", kMostHeadChannels,
                kMostDeltaChannels);
  }
  if (node.matmul() == nullptr) return {};
  const Encoding encoding = weights.tensors[node.matmul()->weight].encoding;
  if (is_float(encoding) || is_tiled(encoding)) return {};
  return fail(ErrorKind::kUnsupported, "it cannot multiply by {}", name_of(encoding));
}

Status check_support(const Graph& graph, const AcceleratorContext& context) {
  SEDUM_TRY(check_none_declined<DeclinedOps>(context.model, graph));
  for (const Node& node : graph.nodes) SEDUM_TRY(check_support(node, context.weights));
  return {};
}

class VulkanBackend : public Accelerator {
 public:
  VulkanBackend(AcceleratorContext context, std::vector<Status> support)
      : context_(std::move(context)), support_(std::move(support)) {}

  Status open() {
    SEDUM_TRY(device_.open());
    SEDUM_TRY(pipelines_.open());
    SEDUM_TRY(queue_.open());
    return weights_.load(queue_, support_);
  }

  std::string_view name() const override { return "vulkan"; }
  std::string device() const override { return device_.description(); }
  bool is_emulated() const override {
    return device_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  }
  bool has_own_states() const override { return true; }
  std::size_t copied_bytes() const override { return weights_.copied_bytes(); }
  std::size_t max_rows() const override { return context_.cpu.max_rows(); }
  std::unique_ptr<State> new_state() const override { return states_.make(); }

  WorkReport report(Work work) const override {
    if (work == Work::kEncode && !support_[0].ok()) return {.note = support_[0].error().message};
    return {.is_taken = true, .steps = steps_[static_cast<std::size_t>(work)]};
  }

  Costs costs() const override {
    Costs costs = graph_costs(context_.model, context_.weights);
    states_.add_costs(costs, max_rows());
    return costs;
  }

  std::size_t growth_to_encode(const Step& step) const override {
    if (support_[step.graph->index].ok()) return 0;
    const std::unique_ptr<State> state = context_.cpu.new_state();
    return context_.cpu.growth({step.graph, state.get(), step.input, step.output, step.control});
  }

  Status run(const Step& step) override {
    if (!support_[step.graph->index].ok()) {
      const std::unique_ptr<State> state = context_.cpu.new_state();
      return context_.cpu.run({step.graph, state.get(), step.input, step.output, step.control});
    }
    const auto run_alone = [this](const Step& part) { return run_pass({&part, 1}); };
    if (step.input.sequences.empty()) return run_alone(step);
    for (const auto bundle : bundles_of(step.input.sequences, kBundleTokens))
      SEDUM_TRY(run_bundle(step, bundle, run_alone));
    return {};
  }

  Status run_together(std::span<const Step> steps, float* /*room*/) override {
    return run_pass(steps);
  }

  void release_scratch() override {
    for (Buffer* buffer : {&space_.scratch, &space_.inputs, &space_.outputs}) buffer->clear();
    states_.release();
  }

 private:
  // What an earlier step left may be all that is in the way, and asking for room has by now dropped
  // the snapshots.
  Status run_pass(std::span<const Step> steps) {
    Status status = try_pass(steps);
    if (status.ok() || status.error().kind != ErrorKind::kOutOfMemory) return status;
    release_scratch();
    return try_pass(steps);
  }

  Status try_pass(std::span<const Step> steps) {
    for (const Step& step : steps) {
      SEDUM_TRY(start_step(step));
      SEDUM_TRY(states_.reserve(step));
    }
    const PassContext shared{context_, device_, weights_, states_};
    CommandList commands(space_);
    Pass pass(shared, steps, commands);
    pass.write();
    SEDUM_TRY(commands.run(queue_, steps.size() == 1 ? steps[0].control : StepControl{}));
    SEDUM_TRY(check_weights_were_read(&context_.pager));
    pipelines_.save();

    for (const Step& step : steps) {
      const Work work = step.encodes()                            ? Work::kEncode
                        : step.input.tokens.size() > kMaxGemvRows ? Work::kPrefill
                                                                  : Work::kDecode;
      ++steps_[static_cast<std::size_t>(work)];
      if (auto& recurrences = state_of(step).recurrences; recurrences && work != Work::kEncode)
        recurrences->end_step(step.input.position + step.input.tokens.size());
    }
    return {};
  }

  AcceleratorContext context_;
  std::vector<Status> support_;  // By graph.
  Device device_{context_.reserve};
  Pipelines pipelines_{device_, context_.cache_folder};
  Queue queue_{device_, pipelines_};
  DeviceWeights weights_{context_, device_};
  States states_{context_, device_, queue_};
  Workspace space_{device_};
  std::array<std::atomic<std::size_t>, 3> steps_{};  // By Work.
};

}  // namespace
}  // namespace sedum::vulkan

namespace sedum {

Result<std::unique_ptr<Accelerator>> start_vulkan(const AcceleratorContext& context) {
  std::vector<Status> support;
  for (const Graph& graph : context.model.graphs) {
    support.push_back(vulkan::check_support(graph, context));
    // A tower leaves nothing in a state, so the CPU can run it for a decoder on the GPU. Nor do a
    // transducer's small networks.
    if (graph.input.kind != InputKind::kGrid && graph.input.kind != InputKind::kRows)
      SEDUM_TRY(support.back());
  }
  auto backend = std::make_unique<vulkan::VulkanBackend>(context, std::move(support));
  SEDUM_TRY(backend->open());
  return std::unique_ptr<Accelerator>(std::move(backend));
}

}  // namespace sedum
