// The GPU's back end. It takes a whole graph, and keeps its states on the device.
#include "backends/costs.h"
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

// A shader keeps a head in shared memory, and a delta rule's keys in registers.
constexpr std::size_t kMostHeadChannels = 512;
constexpr std::size_t kMostDeltaChannels = 256;
// Of texts to embed, in one pass.
constexpr std::size_t kBundleTokens = 2048;

Status check_support(const ModelSpec& graph, const Weights& weights) {
  for (const Node& node : graph.nodes) {
    const bool has_heads = node.op == Op::kAttention || node.op == Op::kRope;
    if ((has_heads && node.group > kMostHeadChannels) || node.delta.key_dim > kMostDeltaChannels) {
      return fail(ErrorKind::kUnsupported,
                  "it takes heads of up to {} channels, or {} in a delta rule", kMostHeadChannels,
                  kMostDeltaChannels);
    }
    if (!node.multiplies()) continue;
    const Encoding encoding = weights.tensors[*node.weight].encoding;
    if (!is_float(encoding) && !is_tiled(encoding))
      return fail(ErrorKind::kUnsupported, "it cannot multiply by {}", name_of(encoding));
  }
  return {};
}

class VulkanBackend : public Accelerator {
 public:
  explicit VulkanBackend(AcceleratorSetting setting) : setting_(std::move(setting)) {
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      for (const NodeId input : graph_.nodes[id].inputs) readers_[input].push_back(id);
    }
  }

  Status open() {
    SEDUM_TRY(device_.open());
    SEDUM_TRY(pipelines_.open());
    SEDUM_TRY(queue_.open());
    return weights_.load(queue_);
  }

  std::string_view name() const override { return "vulkan"; }
  std::string device() const override { return device_.description(); }
  bool is_emulated() const override {
    return device_.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  }
  std::size_t copied_bytes() const override { return weights_.copied_bytes(); }
  std::size_t max_rows() const override { return setting_.cpu.max_rows(); }
  std::unique_ptr<State> new_state() const override { return states_.make(); }

  WorkReport report(Work work) const override {
    return {.is_taken = true, .steps = steps_[static_cast<std::size_t>(work)]};
  }

  Costs costs() const override {
    Costs costs = graph_costs(graph_, setting_.weights);
    states_.add_costs(costs, max_rows());
    return costs;
  }

  Status run(const Step& step) override {
    return step.texts.empty() ? run_pass({&step, 1}) : embed(step);
  }

  Status run_together(std::span<const Step> steps, float* /*room*/) override {
    return run_pass(steps);
  }

  void release_scratch() override {
    for (Buffer* buffer : {&space_.scratch, &space_.inputs, &space_.outputs}) buffer->clear();
    states_.release();
  }

 private:
  // A longer text is a bundle by itself.
  Status embed(Step step) {
    for (std::span<const TextRows> left = step.texts; !left.empty();) {
      std::size_t texts = 1;
      while (texts < left.size() && left[texts].end - left[0].first <= kBundleTokens) ++texts;
      step.texts = left.first(texts);
      SEDUM_TRY(run_pass({&step, 1}));
      step.features += texts * graph_.feature_width();
      left = left.subspan(texts);
    }
    return {};
  }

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
    const Fixture fixture{setting_, device_, weights_, states_, readers_};
    Script script(space_);
    Pass pass(fixture, steps, script);
    pass.write();
    SEDUM_TRY(script.run(queue_, steps.size() == 1 ? steps[0] : Step{}));
    SEDUM_TRY(check_weights_were_read(&setting_.pager));
    pipelines_.save();

    for (const Step& step : steps) {
      const Work work = step.encodes()                  ? Work::kEncode
                        : step.tokens.size() > kFewRows ? Work::kPrefill
                                                        : Work::kDecode;
      ++steps_[static_cast<std::size_t>(work)];
      if (auto& recurrences = state_of(step).recurrences; recurrences && work != Work::kEncode)
        recurrences->end_step(step.position + step.tokens.size());
    }
    return {};
  }

  AcceleratorSetting setting_;
  const ModelSpec& graph_ = setting_.graph;
  std::vector<std::vector<NodeId>> readers_{graph_.nodes.size()};
  Device device_{setting_.claim};
  Pipelines pipelines_{device_, setting_.cache_folder};
  Queue queue_{device_, pipelines_};
  DeviceWeights weights_{setting_, device_};
  States states_{setting_, device_, queue_};
  Workspace space_{device_};
  std::array<std::atomic<std::size_t>, 3> steps_{};  // By Work.
};

}  // namespace
}  // namespace sedum::vulkan

namespace sedum {

Result<std::unique_ptr<Accelerator>> start_vulkan(const AcceleratorSetting& setting) {
  SEDUM_TRY(vulkan::check_support(setting.graph, setting.weights));
  auto backend = std::make_unique<vulkan::VulkanBackend>(setting);
  SEDUM_TRY(backend->open());
  return std::unique_ptr<Accelerator>(std::move(backend));
}

}  // namespace sedum
