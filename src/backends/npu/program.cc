#include "backends/npu/program.h"

#include "backends/npu/model_editor.h"

namespace sedum::npu {

Result<std::unique_ptr<Program>> Program::compile(const Net& net, const Device& device,
                                                  NodeCounts& tally) {
  const Net::Sizes sizes = net.sizes();
  const Footprint& footprint = device.kind().footprint;
  SEDUM_ASSIGN(SharedReservation room,
               device.context.reserve(footprint.weight_copies * sizes.constants +
                                      footprint.scratch_copies * sizes.scratch +
                                      (footprint.net_mebibytes << 20)));
  // Meanwhile the weights are also in the model, in the runtime's graph and in the provider's,
  // which may expand them.
  SEDUM_ASSIGN(const SharedReservation passing,
               device.context.reserve(3 * sizes.constants + sizes.expanded));
  SEDUM_ASSIGN(Compiled compiled, device.compiler.compile(net));
  tally.all += compiled.nodes.all;
  tally.accepted += compiled.nodes.accepted;
  return std::unique_ptr<Program>(
      new Program(net, sizes, device, std::move(room), std::move(compiled)));
}

Program::Program(const Net& net, Net::Sizes sizes, const Device& device, SharedReservation room,
                 Compiled compiled)
    : device_(device),
      room_(std::move(room)),
      session_(std::move(compiled.session)),
      sizes_(sizes),
      inputs_(net.inputs().size()) {
  for (const std::vector<std::size_t>* ids : {&net.inputs(), &net.outputs()}) {
    for (const std::size_t id : *ids) {
      names_.push_back(name_of_slot(id));
      shapes_.push_back(net.slots()[id].shape);
    }
  }
}

std::size_t Program::copied_bytes() const {
  return device_.kind().footprint.weight_copies * sizes_.constants;
}

Status Program::run(const Step& step, std::span<float* const> ports) const {
  SEDUM_TRY(may_go_on(step.control));
  // The CPU provider multiplies only floats, and makes them anew at each run.
  SharedReservation expanded;
  if (device_.kind().vendor == Vendor::kNone) {
    SEDUM_ASSIGN(expanded, device_.context.reserve(sizes_.expanded));
  }

  const Runtime& runtime = device_.compiler.runtime();
  const OrtApi& api = *runtime.api;
  Owned<OrtMemoryInfo> host(api.ReleaseMemoryInfo);
  SEDUM_TRY(
      runtime.check(api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, host.out())));
  std::vector<Owned<OrtValue>> views;
  std::vector<OrtValue*> values;
  std::vector<const char*> names;
  for (std::size_t port = 0; port < ports.size(); ++port) {
    const std::vector<std::int64_t> sizes(shapes_[port].begin(), shapes_[port].end());
    SEDUM_TRY(runtime.check(api.CreateTensorWithDataAsOrtValue(
        host.get(), ports[port], port_floats(port) * sizeof(float), sizes.data(), sizes.size(),
        kFloat, views.emplace_back(api.ReleaseValue).out())));
    values.push_back(views.back().get());
    names.push_back(names_[port].c_str());
  }
  return runtime.check(api.Run(session_.get(), nullptr, names.data(), values.data(), inputs_,
                               &names[inputs_], ports.size() - inputs_, &values[inputs_]));
}

}  // namespace sedum::npu
