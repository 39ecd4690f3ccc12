#include "backends/vulkan/buffer.h"

namespace sedum::vulkan {
namespace {

constexpr auto kHostPages = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

}  // namespace

void Buffer::clear() {
  if (held_.buffer != VK_NULL_HANDLE) {
    device_.vk.DestroyBuffer(device_.handle, held_.buffer, nullptr);
    device_.vk.FreeMemory(device_.handle, held_.memory, nullptr);
  }
  held_ = {};
}

Result<VkMemoryRequirements> Buffer::create(std::size_t size, const void* extension) {
  clear();
  ++device_.buffers_made;
  SEDUM_ASSIGN(held_.room, device_.reserve(size));
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = extension,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  SEDUM_TRY(
      check(device_.vk.CreateBuffer(device_.handle, &info, nullptr, &buffer), "make a buffer"));
  held_.buffer = buffer;
  VkMemoryRequirements needs;
  device_.vk.GetBufferMemoryRequirements(device_.handle, buffer, &needs);
  return needs;
}

// Among types that serve, drivers list the fastest first. The window through which a host writes
// to a card can be small, and so can an integrated GPU's own heap, so a full one is not the end.
Status Buffer::allocate(const VkMemoryRequirements& needs, const void* extension) {
  constexpr VkMemoryPropertyFlags kVisible =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkMemoryPropertyFlags own = extension == nullptr ? kLocal : 0;
  const VkMemoryPropertyFlags least = use_ != Use::kNothing   ? kVisible
                                      : device_.is_separate() ? own
                                                              : 0;
  const VkMemoryPropertyFlags best =
      use_ == Use::kReads ? kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT : least | own;

  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const VkMemoryPropertyFlags wanted : {best, least}) {
    for (std::uint32_t type = 0; type < device_.memory.memoryTypeCount; ++type) {
      const VkMemoryType& offer = device_.memory.memoryTypes[type];
      if ((needs.memoryTypeBits >> type & 1) == 0 || (offer.propertyFlags & wanted) != wanted ||
          needs.size > device_.memory.memoryHeaps[offer.heapIndex].size) {
        continue;
      }
      const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, extension, needs.size,
                                      type};
      VkDeviceMemory memory = VK_NULL_HANDLE;
      result = device_.vk.AllocateMemory(device_.handle, &info, nullptr, &memory);
      if (result != VK_SUCCESS) break;
      held_.memory = memory;
      return check(device_.vk.BindBufferMemory(device_.handle, held_.buffer, memory, 0),
                   "bind memory");
    }
  }
  return check(result, formatted("take {} MiB", divide_up(needs.size, 1 << 20)));
}

Status Buffer::reserve(std::size_t size) {
  if (size <= held_.size) return {};
  SEDUM_ASSIGN(const VkMemoryRequirements needs, create(size, nullptr));
  SEDUM_TRY(allocate(needs, nullptr));
  if (use_ != Use::kNothing) {
    SEDUM_TRY(check(
        device_.vk.MapMemory(device_.handle, held_.memory, 0, VK_WHOLE_SIZE, 0, &held_.mapped),
        "map memory"));
  }
  held_.size = size;
  return {};
}

Status Buffer::import(Bytes pages) {
  // Nothing writes to them, but Vulkan has no way to say so.
  void* start = const_cast<std::uint8_t*>(pages.data());
  const auto describe = device_.instance.find<PFN_vkGetMemoryHostPointerPropertiesEXT>(
      "vkGetMemoryHostPointerPropertiesEXT");
  VkMemoryHostPointerPropertiesEXT facts{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  SEDUM_TRY(check(describe(device_.handle, kHostPages, start, &facts), "import pages"));

  const VkExternalMemoryBufferCreateInfo external{
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHostPages};
  SEDUM_ASSIGN(VkMemoryRequirements needs, create(pages.size(), &external));
  if (needs.size > pages.size()) return check(VK_ERROR_INVALID_EXTERNAL_HANDLE, "import pages");
  needs.size = pages.size();
  needs.memoryTypeBits &= facts.memoryTypeBits;
  const VkImportMemoryHostPointerInfoEXT source{
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = kHostPages,
      .pHostPointer = start};
  SEDUM_TRY(allocate(needs, &source));
  held_.size = pages.size();
  return {};
}

}  // namespace sedum::vulkan
