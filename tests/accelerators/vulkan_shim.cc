// Stands in for Vulkan's loader, and passes calls on to the real one, SEDUM_TEST_LOADER.
//
// SEDUM_TEST_VALIDATION  A file for the validation layers' complaints. They are on only with this.
// SEDUM_TEST_DEVICE      "dots" hides cooperative matrices, and refuses to import the host's pages.
//                        "least" is a separate card with Vulkan 1.1, no extensions and coarse
//                        offsets.
// SEDUM_TEST_FAULT       "start", or N and any text: the device is lost at the Nth submission since
//                        that changed. "memory N" and any text: no allocation from the Nth
//                        succeeds.
//                        "idle" and any text: dispatches do nothing, and say nothing.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_device(const char* kind) { return setting("SEDUM_TEST_DEVICE") == kind; }

std::recursive_mutex mutex;
std::map<std::string, PFN_vkVoidFunction> functions;  // The real ones, by name.
std::map<VkInstance, VkDebugUtilsMessengerEXT> messengers;
std::set<VkDevice> lost;

PFN_vkVoidFunction find_real(VkInstance instance, const char* name) {
  static void* const loader = dlopen(setting("SEDUM_TEST_LOADER").c_str(), RTLD_NOW);
  if (loader == nullptr) return nullptr;
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"))(
      instance, name);
}

PFN_vkVoidFunction real(const char* name) {
  const std::lock_guard lock(mutex);
  return functions.at(name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(real(#name))
#define EXTENSION(instance, name) reinterpret_cast<PFN_##name>(find_real(instance, #name))

// Counts a call, and says how far it is past the one that should first fail.
long calls_past_fault(const std::string& kind) {
  static std::string counted;
  static long calls = 0;
  const std::lock_guard lock(mutex);
  const std::string fault = setting("SEDUM_TEST_FAULT");
  if (!fault.starts_with(kind)) return -1;
  const long first = std::strtol(fault.c_str() + kind.size(), nullptr, 10);
  if (first == 0) return -1;
  if (std::exchange(counted, fault) != fault) calls = 0;
  return ++calls - first;
}

VkBool32 complain(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                  VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                  const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  std::ofstream(setting("SEDUM_TEST_VALIDATION"), std::ios::app) << data->pMessage << '\n';
  return VK_FALSE;
}

VkResult create_instance(const VkInstanceCreateInfo* given, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  if (setting("SEDUM_TEST_VALIDATION").empty())
    return REAL(vkCreateInstance)(given, allocator, instance);
  VkInstanceCreateInfo info = *given;
  const char* layer = "VK_LAYER_KHRONOS_validation";
  std::vector<const char*> extensions(info.ppEnabledExtensionNames,
                                      info.ppEnabledExtensionNames + info.enabledExtensionCount);
  extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  // So that the layers hold it to that version too.
  VkApplicationInfo application = *info.pApplicationInfo;
  if (is_device("least")) application.apiVersion = VK_API_VERSION_1_1;
  info.pApplicationInfo = &application;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = &layer;
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  if (const VkResult result = REAL(vkCreateInstance)(&info, allocator, instance);
      result != VK_SUCCESS)
    return result;

  const VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = complain};
  const std::lock_guard lock(mutex);
  return EXTENSION(*instance, vkCreateDebugUtilsMessengerEXT)(*instance, &listener, nullptr,
                                                              &messengers[*instance]);
}

void destroy_instance(VkInstance instance, const VkAllocationCallbacks* allocator) {
  const std::lock_guard lock(mutex);
  if (const auto messenger = messengers.extract(instance))
    EXTENSION(instance, vkDestroyDebugUtilsMessengerEXT)(instance, messenger.mapped(), nullptr);
  REAL(vkDestroyInstance)(instance, allocator);
}

void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  if (!is_device("least")) return;
  properties->apiVersion = VK_API_VERSION_1_1;
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->limits.minStorageBufferOffsetAlignment = 256;
}

VkResult list_extensions(VkPhysicalDevice device, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* extensions) {
  const VkResult result =
      REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
  if (extensions == nullptr) return result;
  const auto is_hidden = [](const VkExtensionProperties& extension) {
    return is_device("least") ||
           (is_device("dots") && std::strstr(extension.extensionName, "cooperative") != nullptr);
  };
  *count = std::remove_if(extensions, extensions + *count, is_hidden) - extensions;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  if (setting("SEDUM_TEST_FAULT") == "start") return VK_ERROR_INITIALIZATION_FAILED;
  const VkResult result = REAL(vkCreateDevice)(physical, info, allocator, device);
  const std::lock_guard lock(mutex);
  lost.erase(*device);
  return result;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  if (is_device("dots") && info->pNext != nullptr) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  if (calls_past_fault("memory ") >= 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(vkAllocateMemory)(device, info, allocator, memory);
}

void dispatch(VkCommandBuffer commands, std::uint32_t across, std::uint32_t down,
              std::uint32_t deep) {
  if (!setting("SEDUM_TEST_FAULT").starts_with("idle"))
    REAL(vkCmdDispatch)(commands, across, down, deep);
}

// Each submission has one wait. The work is left running, as a real loss may leave it.
VkResult wait_for(VkDevice device, std::uint32_t count, const VkFence* fences, VkBool32 all,
                  std::uint64_t timeout) {
  {
    const std::lock_guard lock(mutex);
    if (calls_past_fault("") == 0) lost.insert(device);
    if (lost.contains(device)) return VK_ERROR_DEVICE_LOST;
  }
  return REAL(vkWaitForFences)(device, count, fences, all, timeout);
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  const std::map<std::string, PFN_vkVoidFunction> own = {
      {"vkCreateInstance", erased(create_instance)},
      {"vkDestroyInstance", erased(destroy_instance)},
      {"vkGetPhysicalDeviceProperties", erased(describe)},
      {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
      {"vkCreateDevice", erased(create_device)},
      {"vkAllocateMemory", erased(allocate)},
      {"vkCmdDispatch", erased(dispatch)},
      {"vkWaitForFences", erased(wait_for)}};
  const PFN_vkVoidFunction function = find_real(instance, name);
  if (function == nullptr || !own.contains(name)) return function;
  const std::lock_guard lock(mutex);
  functions[name] = function;
  return own.at(name);
}
