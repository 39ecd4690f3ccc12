// The best GPU that there is, and what it can do.
#pragma once

#include <optional>

#include "backends/accelerator.h"
#include "backends/vulkan/api.h"

namespace sedum::vulkan {

// A cooperative product of bytes that divides a panel among a workgroup's subgroups.
struct MatrixShape {
  std::uint32_t height;
  std::uint32_t breadth;
  std::uint32_t depth;
  std::uint32_t subgroups;
};

class Device {
 public:
  using Reserve = decltype(AcceleratorContext::reserve);

  explicit Device(Reserve reserve_room) : reserve(std::move(reserve_room)) {}
  ~Device();

  Status open();

  const VkPhysicalDeviceLimits& limits() const { return properties.limits; }
  bool is_separate() const { return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU; }
  std::string description() const;

  Reserve reserve;
  Instance instance;
  const Api& vk = instance.api;
  VkDevice handle = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  std::uint32_t queue_family = 0;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  bool has_dots = false;
  std::optional<MatrixShape> matrices;
  std::size_t import_alignment = 0;  // Zero unless it can read the host's pages where they are.
  // While this stands still, what was recorded names the same memory.
  mutable std::size_t buffers_made = 0;

 private:
  Status choose();
  Status create();
  void find_matrices(std::uint32_t subgroup_size);

  SharedReservation driver_room_;
  VkPhysicalDevice physical_ = VK_NULL_HANDLE;
};

}  // namespace sedum::vulkan
