// Runs commands as one submission, with a barrier only where one depends on another.
#pragma once

#include "backends/vulkan/buffer.h"
#include "backends/vulkan/pipelines.h"

namespace sedum::vulkan {

class Queue {
 public:
  Queue(const Device& device, Pipelines& pipelines) : device_(device), pipelines_(pipelines) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  Status open();
  // When it returns, even with an error, the device is idle.
  Status run(const std::vector<Command>& commands);
  Status run(const Copy& copy) { return run(std::vector<Command>{copy}); }

 private:
  struct Access {
    Range range;
    bool writes;
  };

  Status record(const std::vector<Command>& commands);
  Status reserve_sets(std::size_t sets);
  Status add(const Dispatch& dispatch);
  void add(const Copy& copy);
  void order_after_hazards(std::span<const Access> accesses);
  void add_barrier(VkPipelineStageFlags next_stages, VkAccessFlags next_accesses);

  const Device& device_;
  const Api& vk_ = device_.vk;
  Pipelines& pipelines_;
  VkCommandPool command_pool_ = VK_NULL_HANDLE;
  VkCommandBuffer recording_ = VK_NULL_HANDLE;
  VkDescriptorPool set_pool_ = VK_NULL_HANDLE;
  std::size_t most_sets_ = 0;
  VkFence fence_ = VK_NULL_HANDLE;
  std::vector<Command> recorded_;
  std::size_t buffers_made_ = 0;   // When those were recorded.
  std::vector<Access> unordered_;  // Since the last barrier.
};

}  // namespace sedum::vulkan
