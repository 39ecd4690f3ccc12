// The Vulkan functions that are used, found at run time.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/result.h"

namespace sedum::vulkan {

// All of these are in Vulkan 1.1.
#define SEDUM_VULKAN_FUNCTIONS(X)           \
  X(AllocateCommandBuffers)                 \
  X(AllocateDescriptorSets)                 \
  X(AllocateMemory)                         \
  X(BeginCommandBuffer)                     \
  X(BindBufferMemory)                       \
  X(CmdBindDescriptorSets)                  \
  X(CmdBindPipeline)                        \
  X(CmdCopyBuffer)                          \
  X(CmdDispatch)                            \
  X(CmdPipelineBarrier)                     \
  X(CmdPushConstants)                       \
  X(CreateBuffer)                           \
  X(CreateCommandPool)                      \
  X(CreateComputePipelines)                 \
  X(CreateDescriptorPool)                   \
  X(CreateDescriptorSetLayout)              \
  X(CreateDevice)                           \
  X(CreateFence)                            \
  X(CreatePipelineCache)                    \
  X(CreatePipelineLayout)                   \
  X(CreateShaderModule)                     \
  X(DestroyBuffer)                          \
  X(DestroyCommandPool)                     \
  X(DestroyDescriptorPool)                  \
  X(DestroyDescriptorSetLayout)             \
  X(DestroyDevice)                          \
  X(DestroyFence)                           \
  X(DestroyInstance)                        \
  X(DestroyPipeline)                        \
  X(DestroyPipelineCache)                   \
  X(DestroyPipelineLayout)                  \
  X(DestroyShaderModule)                    \
  X(DeviceWaitIdle)                         \
  X(EndCommandBuffer)                       \
  X(EnumerateDeviceExtensionProperties)     \
  X(EnumeratePhysicalDevices)               \
  X(FreeMemory)                             \
  X(GetBufferMemoryRequirements)            \
  X(GetDeviceQueue)                         \
  X(GetPhysicalDeviceFeatures2)             \
  X(GetPhysicalDeviceMemoryProperties)      \
  X(GetPhysicalDeviceProperties)            \
  X(GetPhysicalDeviceProperties2)           \
  X(GetPhysicalDeviceQueueFamilyProperties) \
  X(GetPipelineCacheData)                   \
  X(MapMemory)                              \
  X(QueueSubmit)                            \
  X(ResetCommandPool)                       \
  X(ResetDescriptorPool)                    \
  X(ResetFences)                            \
  X(UpdateDescriptorSets)                   \
  X(WaitForFences)

struct Api {
#define SEDUM_DECLARE(name) PFN_vk##name name = nullptr;
  SEDUM_VULKAN_FUNCTIONS(SEDUM_DECLARE)
#undef SEDUM_DECLARE
};

// "cannot <action>: <reason>", unless it succeeded.
Status check(VkResult result, std::string_view action);

// All that one of Vulkan's listing functions gives, by way of list(count, items).
template <typename Item, typename List>
std::vector<Item> listed(const List& list, const Item& blank = {}) {
  std::uint32_t count = 0;
  list(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count, blank);
  if (count > 0) list(&count, items.data());
  items.resize(count);
  return items;
}

inline bool offers(std::span<const VkExtensionProperties> extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& one) { return one.extensionName == name; });
}

// The library, and an instance of it.
class Instance {
 public:
  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  Status open();

  // For an extension's function. Null if there is none.
  template <typename Pointer>
  Pointer find(const char* name) const {
    return reinterpret_cast<Pointer>(find_(handle, name));
  }

  Api api;
  VkInstance handle = VK_NULL_HANDLE;

 private:
  PFN_vkGetInstanceProcAddr find_ = nullptr;
};

}  // namespace sedum::vulkan
