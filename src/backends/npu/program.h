// A compiled net, with its room under the memory ceiling.
#pragma once

#include "backends/npu/compiler.h"
#include "backends/npu/scratch.h"

namespace sedum::npu {

// What all the work of one accelerator shares.
struct Device {
  Device(AcceleratorContext given, Compiler opened, SharedReservation claimed)
      : context(std::move(given)), compiler(std::move(opened)), room(std::move(claimed)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  AcceleratorContext context;
  Compiler compiler;
  SharedReservation room;  // For the runtime itself.
  Scratch scratch{context};

  const ProviderKind& kind() const { return compiler.provider().kind(); }
};

class Program {
 public:
  // It adds the net's nodes to `tally`.
  static Result<std::unique_ptr<Program>> compile(const Net& net, const Device& device,
                                                  NodeCounts& tally);

  std::size_t copied_bytes() const;
  // A net's inputs and then its outputs.
  std::size_t port_floats(std::size_t port) const { return elements(shapes_[port]); }

  // There are floats for each port. It first waits out a pause, and heeds a cancellation.
  Status run(const Step& step, std::span<float* const> ports) const;

 private:
  Program(const Net& net, Net::Sizes sizes, const Device& device, SharedReservation room,
          Compiled compiled);

  const Device& device_;
  SharedReservation room_;
  Owned<OrtSession> session_;
  Net::Sizes sizes_;
  std::size_t inputs_;
  std::vector<std::string> names_;
  std::vector<Shape> shapes_;
};

}  // namespace sedum::npu
