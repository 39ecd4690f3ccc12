// NPUs, through ONNX Runtime's providers. An NPU runs many rows at a time in fixed shapes, so it
// takes encoders and prompts. Its states are the CPU's own, and the CPU decodes from them.
#include "backends/agreement.h"
#include "backends/npu/pipeline.h"

namespace sedum {
namespace npu {
namespace {

// Fewer are not worth a whole block.
constexpr std::size_t kLeastRows = 16;
constexpr std::size_t kTestedRows = 32;

// A provider is there if it compiles this, and takes it.
Status probe(const Compiler& compiler) {
  constexpr std::size_t kSide = 32;
  Net net(compiler.provider().kind().dialect);
  const Wire x = net.input({kSide, kSide});
  const Wire matrix = net.floats(std::vector<float>(kSide * kSide, 1), x.shape());
  net.output(mapped("Sigmoid", net.apply("Gemm", {x, matrix}, x.shape(), {{"transB", {1}}})));
  SEDUM_TRY(compiler.compile(net));
  return {};
}

Result<std::unique_ptr<Device>> open_device(const Runtime& runtime, const ProviderKind& kind,
                                            const AcceleratorContext& context) {
  SEDUM_ASSIGN(Provider provider, Provider::find(runtime, kind));
  SEDUM_ASSIGN(SharedReservation room, context.reserve(kind.footprint.base_mebibytes << 20));
  Compiler compiler(runtime, std::move(provider));
  SEDUM_TRY(probe(compiler));
  SEDUM_TRY(compiler.cache_in(context.cache_folder, context.verify_weights));
  return std::make_unique<Device>(context, std::move(compiler), std::move(room));
}

Result<std::unique_ptr<Device>> find_device(const AcceleratorContext& context) {
  SEDUM_ASSIGN(const Runtime runtime, Runtime::load());
  SEDUM_ASSIGN(const std::vector<ProviderKind> kinds, wanted_providers());
  std::string reasons;
  for (const ProviderKind& kind : kinds) {
    Result<std::unique_ptr<Device>> device = open_device(runtime, kind, context);
    if (device.ok() || device.error().kind == ErrorKind::kOutOfMemory ||
        device.error().kind == ErrorKind::kCorrupt) {
      return device;
    }
    reasons +=
        formatted("{}{}: {}", reasons.empty() ? "" : "; ", kind.name, device.error().message);
  }
  return fail(ErrorKind::kNotFound, "{} finds no NPU ({})", runtime.name(), reasons);
}

// A short job on the NPU and on the CPU, before the NPU is given any real one.
//
// The values that overflow fp16 are mostly a model's own, and show in the first token of any text.
// And a provider's compiler can be wrong with no error at all.
class SelfTest {
 public:
  SelfTest(const Graph& graph, Device& device)
      : graph_(graph), device_(device), model_(device.context.model), cpu_(device.context.cpu) {}

  // Fails with kUnsupported if the work overflows, or if the two disagree.
  Status run(Pipeline& pipeline) {
    SEDUM_TRY(prepare());
    SEDUM_ASSIGN(const Floats actual, play([&](const Step& step) { return pipeline.run(step); }));
    SEDUM_ASSIGN(const Floats expected, play([&](const Step& step) { return cpu_.run(step); }));
    return check_agreement(result_kind(graph_), {actual.get(), result_floats_},
                           {expected.get(), result_floats_});
  }

 private:
  // A few tokens or rows, or the smallest grid.
  Status prepare() {
    const GraphInput& kind = graph_.input;
    StepInput& input = step_.input;
    tokens_ = made_up_tokens(std::min(kTestedRows, model_.context_length), model_.vocabulary_size);
    input.context = model_.default_context();
    std::size_t rows = 1;
    if (kind.takes_tokens()) {
      input.tokens = tokens_;
      sequence_ = {0, tokens_.size()};
      if (!graph_.is_decoder()) input.sequences = {&sequence_, 1};
    } else {
      const auto side = static_cast<std::size_t>(std::sqrt(kind.row_multiplier));
      if (kind.kind == InputKind::kGrid) input.grid = {side, side};
      if (kind.kind == InputKind::kSequence) rows = std::min(kTestedRows, kind.max_rows);
      const std::size_t floats = rows * kind.row_multiplier * kind.columns;
      SEDUM_ASSIGN(values_, device_.scratch.take(floats));
      make_up_values({values_.get(), floats});
      input.values = {values_.get(), floats};
    }
    step_.output.rows = graph_.result ? rows : 0;
    result_floats_ = graph_.result ? rows * graph_.result_width() : model_.vocabulary_size;
    return {};
  }

  Result<Floats> play(const std::function<Status(const Step&)>& run_step) const {
    SEDUM_ASSIGN(Floats result, device_.scratch.take(result_floats_));
    const std::unique_ptr<State> state = cpu_.new_state();
    Step step = step_;
    step.state = state.get();
    step.output.values = result.get();
    SEDUM_ASSIGN(SharedReservation room, device_.context.reserve(cpu_.growth(step)));
    SEDUM_TRY(run_step(step));
    if (graph_.result) return result;

    // What an encoder leaves in KV caches shows only in its decoder's logits.
    step.graph = model_.decoder();
    step.input.values = {};
    step.input.tokens = std::span(tokens_).first(1);
    step.output.rows = 1;
    SEDUM_ASSIGN(room, device_.context.reserve(cpu_.growth(step)));
    SEDUM_TRY(cpu_.run(step));
    return result;
  }

  const Graph& graph_;
  Device& device_;
  const ModelGraphs& model_;
  Backend& cpu_;
  std::vector<Token> tokens_;
  Sequence sequence_{};
  Floats values_;
  Step step_{.graph = &graph_};
  std::size_t result_floats_ = 0;
};

class NpuBackend : public Accelerator {
 public:
  explicit NpuBackend(std::unique_ptr<Device> device)
      : device_(std::move(device)), model_(device_->context.model), cpu_(device_->context.cpu) {}

  Status start() {
    const Graph* encoder = model_.encoder();
    if (encoder != nullptr) SEDUM_TRY(take(*encoder, encoder_));
    // A decoder that has cross-attention gets its input from the encoder, and not from its prompt.
    if (encoder != nullptr && !encoder->written_kv_caches.empty()) {
      prefill_.refusal = "its prompts are too short to be worth a copy of the decoder";
    } else if (model_.decoder() != nullptr) {
      SEDUM_TRY(take(*model_.decoder(), prefill_));
    }
    device_->scratch.release();
    if (encoder_.pipeline || prefill_.pipeline) return {};
    return Error{ErrorKind::kUnsupported, (encoder != nullptr ? encoder_ : prefill_).refusal};
  }

  std::string_view name() const override { return "npu"; }
  std::size_t max_rows() const override { return std::max(2 * kBlockRows, model_.least_step()); }
  Costs costs() const override { return cpu_.costs(); }
  std::unique_ptr<State> new_state() const override { return cpu_.new_state(); }

  // Its own scratch is reserved as it is needed.
  std::size_t growth_to_encode(const Step& step) const override {
    const bool is_own = encoder_.pipeline && step.graph == model_.encoder();
    return is_own && step.graph->written_kv_caches.empty() ? 0 : cpu_.growth_to_encode(step);
  }

  Status run(const Step& step) override {
    if (step.encodes() && step.graph != model_.encoder()) return cpu_.run(step);
    Task& task = step.encodes() ? encoder_ : prefill_;
    if (!task.pipeline || (!step.encodes() && prefilled_rows(step) < kLeastRows))
      return cpu_.run(step);
    Status status = task.pipeline->run(step);
    if (!status.ok() && status.error().kind == ErrorKind::kOutOfMemory) {
      // What earlier steps left, for buckets of their own, may be all that is in the way.
      release_scratch();
      status = task.pipeline->run(step);
    }
    SEDUM_TRY(status);
    ++task.steps;
    return {};
  }

  Status run_together(std::span<const Step> steps, float* room) override {
    return cpu_.run_together(steps, room);
  }

  void release_scratch() override {
    device_->scratch.release();
    for (const Task* task : {&encoder_, &prefill_}) {
      if (task->pipeline) task->pipeline->release_scratch();
    }
  }

  std::string device() const override { return device_->compiler.provider().description(); }
  bool is_emulated() const override { return device_->kind().is_emulated; }
  bool has_own_states() const override { return false; }

  std::size_t copied_bytes() const override {
    std::size_t bytes = 0;
    for (const Task* task : {&encoder_, &prefill_})
      bytes += task->pipeline ? task->pipeline->copied_bytes() : 0;
    return bytes;
  }

  WorkReport report(Work work) const override {
    if (work == Work::kDecode) return {.note = "an NPU takes only many rows at a time"};
    const Task& task = work == Work::kEncode ? encoder_ : prefill_;
    if (!task.pipeline) return {.note = task.refusal};
    return {
        .is_taken = true, .accepted_share = task.pipeline->accepted_share(), .steps = task.steps};
  }

 private:
  struct Task {
    std::unique_ptr<Pipeline> pipeline;  // Null if it was declined.
    std::string refusal;
    std::atomic<std::size_t> steps = 0;
  };

  // What cannot be done declines this work alone. Any other error is the device's, or the
  // ceiling's.
  Status take(const Graph& graph, Task& task) {
    Result<std::unique_ptr<Pipeline>> made = Pipeline::create(*device_, graph);
    Status status = made.ok() ? SelfTest(graph, *device_).run(**made) : made.error();
    if (status.ok()) task.pipeline = *std::move(made);
    if (status.ok() || status.error().kind != ErrorKind::kUnsupported) return status;
    task.refusal = status.error().message;
    return {};
  }

  std::unique_ptr<Device> device_;
  const ModelGraphs& model_;
  Backend& cpu_;
  Task encoder_;
  Task prefill_;
};

}  // namespace
}  // namespace npu

Result<std::unique_ptr<Accelerator>> start_npu(const AcceleratorContext& context) {
  SEDUM_ASSIGN(std::unique_ptr<npu::Device> device, npu::find_device(context));
  auto backend = std::make_unique<npu::NpuBackend>(std::move(device));
  SEDUM_TRY(backend->start());
  return std::unique_ptr<Accelerator>(std::move(backend));
}

}  // namespace sedum
