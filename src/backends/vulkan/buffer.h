// Memory that the GPU can reach, with room under the ceiling for as long as it lasts.
#pragma once

#include "backends/vulkan/device.h"

namespace sedum::vulkan {

// What the host does with it.
enum class Use { kNothing, kWrites, kReads };

// It starts empty, and never moves, so that commands can name it before it has memory.
class Buffer {
 public:
  explicit Buffer(const Device& device, Use use = Use::kNothing) : device_(device), use_(use) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { clear(); }

  // If it has to grow, its content is lost.
  Status reserve(std::size_t size);
  // Stands on the host's pages, which are aligned as the device asks. A driver may well refuse.
  Status import(Bytes pages);
  void swap(Buffer& other) noexcept { std::swap(held_, other.held_); }
  void clear();

  VkBuffer handle() const { return held_.buffer; }
  std::size_t size() const { return held_.size; }
  std::uint8_t* data() const { return static_cast<std::uint8_t*>(held_.mapped); }

 private:
  struct Held {
    SharedReservation room;
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    void* mapped = nullptr;
    std::size_t size = 0;  // Zero until it is ready.
  };

  Result<VkMemoryRequirements> create(std::size_t size, const void* extension);
  Status allocate(const VkMemoryRequirements& needs, const void* extension);

  const Device& device_;
  Use use_;
  Held held_;
};

}  // namespace sedum::vulkan
