// NPUs, through ONNX Runtime's providers. An NPU runs many rows at a time in fixed shapes, so it
// takes encoders and prompts. Its states are the CPU's own, and the CPU decodes from them.
#include "backends/npu/pipeline.h"
#include "backends/npu/self_test.h"

namespace sedum {
namespace npu {
namespace {

// Fewer are not worth a whole block.
constexpr std::size_t kLeastRows = 16;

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
  return fail(ErrorKind::kNotFound, "{} finds no NPU ({})", runtime.library.name(), reasons);
}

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
    return encoder_.pipeline && step.graph->written_kv_caches.empty() ? 0
                                                                      : cpu_.growth_to_encode(step);
  }

  Status run(const Step& step) override {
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
    Status status = made.ok() ? run_self_test(**made, graph, *device_) : made.error();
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
