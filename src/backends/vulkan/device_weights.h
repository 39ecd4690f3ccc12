// The weights as the GPU sees them: the file's own bytes, in place if it can, and else copied.
#pragma once

#include <deque>

#include "backends/vulkan/queue.h"

namespace sedum::vulkan {

class DeviceWeights {
 public:
  DeviceWeights(const AcceleratorContext& context, const Device& device)
      : context_(context), device_(device) {}

  // `support` says, by graph, which of them the GPU runs.
  Status load(Queue& queue, std::span<const Status> support);
  std::size_t copied_bytes() const { return copied_bytes_; }

  // A shader takes a matrix in parts of so many rows, which keep to the device's limits.
  std::size_t part_rows(const Tensor& matrix) const;
  Range part(const Tensor& matrix, std::size_t first_row) const {
    return find(bytes_of_part(matrix, first_row));
  }
  // These two give no range for nothing.
  Range floats(const float* values, std::size_t size) const;
  Range vector(std::optional<WeightId> id) const;

 private:
  // Neighbouring parts of the file share a buffer, since a device allows only so many.
  struct Span {
    Span(Bytes part, const Device& device) : bytes(part), buffer(device) {}

    Bytes bytes;
    Buffer buffer;
    std::size_t lead = 0;  // Where they start in it.
  };

  Bytes bytes_of_part(const Tensor& matrix, std::size_t first_row) const;
  std::vector<Bytes> needed_parts(std::span<const Status> support) const;
  bool import(Span& span) const;
  Status copy(Span& span, Buffer& staging, Queue& queue);
  Range find(Bytes part) const;

  const AcceleratorContext& context_;
  const Device& device_;
  std::deque<Span> spans_;  // In the file's order.
  std::size_t copied_bytes_ = 0;
};

}  // namespace sedum::vulkan
