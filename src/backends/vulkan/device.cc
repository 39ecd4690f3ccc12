#include "backends/vulkan/device.h"

#include <array>

#include "backends/vulkan/commands.h"

namespace sedum::vulkan {
namespace {

// An allowance: nothing tells what a driver and its compiler take for themselves.
constexpr std::size_t kDriverBytes = 64 << 20;

// Lower is better.
std::size_t rank_of(VkPhysicalDeviceType type) {
  constexpr std::array kOrder = {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                                 VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                 VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU};
  return std::ranges::find(kOrder, type) - kOrder.begin();
}

// A family that does not draw is best, since long work there holds up no frame.
std::optional<std::uint32_t> computing_family(const Api& vk, VkPhysicalDevice device) {
  const auto families = listed<VkQueueFamilyProperties>(
      [&](auto... rest) { vk.GetPhysicalDeviceQueueFamilyProperties(device, rest...); });
  std::optional<std::uint32_t> found;
  for (std::uint32_t index = 0; index < families.size(); ++index) {
    const VkQueueFlags flags = families[index].queueFlags;
    if ((flags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    if (!found || (flags & VK_QUEUE_GRAPHICS_BIT) == 0) found = index;
  }
  return found;
}

// Puts `link` at the head of a structure's chain.
template <typename Head, typename Link>
void attach(Head& head, Link& link) {
  link.pNext = head.pNext;
  head.pNext = &link;
}

}  // namespace

Device::~Device() {
  if (handle != VK_NULL_HANDLE) vk.DestroyDevice(handle, nullptr);
}

Status Device::open() {
  SEDUM_ASSIGN(driver_room_, reserve(kDriverBytes));
  SEDUM_TRY(instance.open());
  SEDUM_TRY(choose());
  SEDUM_TRY(create());
  vk.GetPhysicalDeviceMemoryProperties(physical_, &memory);
  vk.GetDeviceQueue(handle, queue_family, 0, &queue);
  return {};
}

std::string Device::description() const {
  return formatted("{}, driver {:#x}, {}", properties.deviceName, properties.driverVersion,
                   matrices   ? "cooperative matrices"
                   : has_dots ? "integer dot products"
                              : "plain arithmetic");
}

Status Device::choose() {
  for (VkPhysicalDevice device : listed<VkPhysicalDevice>(
           [&](auto... rest) { vk.EnumeratePhysicalDevices(instance.handle, rest...); })) {
    VkPhysicalDeviceProperties own;
    vk.GetPhysicalDeviceProperties(device, &own);
    const std::optional<std::uint32_t> family = computing_family(vk, device);
    if (!family || own.apiVersion < VK_API_VERSION_1_1 ||
        own.limits.maxPerStageDescriptorStorageBuffers < kBindings) {
      continue;
    }
    if (physical_ != VK_NULL_HANDLE && rank_of(properties.deviceType) <= rank_of(own.deviceType))
      continue;
    physical_ = device;
    properties = own;
    queue_family = *family;
  }
  if (physical_ != VK_NULL_HANDLE) return {};
  return fail(ErrorKind::kNotFound, "no GPU offers Vulkan 1.1 with {} storage buffers", kBindings);
}

Status Device::create() {
  const auto offered = listed<VkExtensionProperties>(
      [&](auto... rest) { vk.EnumerateDeviceExtensionProperties(physical_, nullptr, rest...); });
  std::vector<const char*> extensions;
  const auto enable = [&](const char* name) {
    if (offers(offered, name)) extensions.push_back(name);
    return offers(offered, name);
  };
  const bool is_metal = enable("VK_KHR_portability_subset");
  const bool is_emulated = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  const bool is_recent = properties.apiVersion >= VK_API_VERSION_1_3;
  const bool offers_dots = is_recent || enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);

  VkPhysicalDeviceProperties2 facts{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceSubgroupProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT imports{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  attach(facts, subgroups);
  VkPhysicalDeviceShaderIntegerDotProductProperties speeds{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  if (offers_dots) attach(facts, speeds);
  // The file's pages are read-only. Other drivers may accept them, and then lose the device when
  // they pin them for writing. A card of its own would read them across its bus.
  if ((is_emulated || (is_metal && !is_separate())) &&
      enable(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
    attach(facts, imports);
  }
  vk.GetPhysicalDeviceProperties2(physical_, &facts);
  import_alignment = imports.minImportedHostPointerAlignment;

  // Each of these is filled in with what is offered, and then serves to ask for just that.
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  if (offers_dots) attach(features, dots);
#if SEDUM_VULKAN_MATRICES
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR cooperation{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderFloat16Int8Features small{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures model{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures control{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  if (is_recent && enable(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) {
    attach(features, cooperation);
    attach(features, small);
    attach(features, model);
    attach(features, control);
  }
#endif
  vk.GetPhysicalDeviceFeatures2(physical_, &features);
  // Checking every access against its buffer's bounds would only cost time.
  features.features = {};
  // Every recent driver offers them, but one without the instruction is slower than floats.
  has_dots = dots.shaderIntegerDotProduct == VK_TRUE &&
             (is_emulated || speeds.integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE);
#if SEDUM_VULKAN_MATRICES
  cooperation.cooperativeMatrixRobustBufferAccess = VK_FALSE;
  if (cooperation.cooperativeMatrix == VK_TRUE && small.shaderInt8 == VK_TRUE)
    find_matrices(subgroups.subgroupSize);
#endif

  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = queue_family,
                                       .queueCount = 1,
                                       .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queues,
                                .enabledExtensionCount = count(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  return check(vk.CreateDevice(physical_, &info, nullptr, &handle), "open the GPU");
}

#if SEDUM_VULKAN_MATRICES
// The largest that fits.
void Device::find_matrices(std::uint32_t subgroup_size) {
  const auto list = instance.find<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  if (list == nullptr || kPanelThreads % subgroup_size != 0) return;
  const std::uint32_t subgroups = kPanelThreads / subgroup_size;
  const auto volume = [](const MatrixShape& shape) {
    return shape.height * shape.breadth * shape.depth;
  };
  for (const auto& offer : listed<VkCooperativeMatrixPropertiesKHR>(
           [&](auto... rest) { list(physical_, rest...); },
           {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
            .scope = VK_SCOPE_SUBGROUP_KHR})) {
    const MatrixShape shape{offer.MSize, offer.NSize, offer.KSize, subgroups};
    const bool sums_bytes =
        offer.AType == VK_COMPONENT_TYPE_SINT8_KHR && offer.BType == offer.AType &&
        offer.CType == VK_COMPONENT_TYPE_SINT32_KHR && offer.ResultType == offer.CType &&
        offer.saturatingAccumulation == VK_FALSE && offer.scope == VK_SCOPE_SUBGROUP_KHR;
    const bool fits = kPanelInputRows % shape.height == 0 &&
                      kPanelOutputs % (shape.breadth * subgroups) == 0 &&
                      kPanelRuns * kRunInputs % shape.depth == 0 && shape.depth % 4 == 0;
    if (sums_bytes && fits && (!matrices || volume(shape) > volume(*matrices))) matrices = shape;
  }
}
#endif

}  // namespace sedum::vulkan
