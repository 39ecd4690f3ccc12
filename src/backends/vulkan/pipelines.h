// Each kernel is compiled when it is first used, and kept on disk for the next run.
#pragma once

#include <map>

#include "backends/vulkan/commands.h"
#include "backends/vulkan/device.h"

namespace sedum::vulkan {

// What every shader is pushed. shaders/common.glsl has the same.
struct Pushed {
  std::array<Count, kBindings> starts;
  CallWords call;
};

class Pipelines {
 public:
  Pipelines(const Device& device, const std::string& cache_folder);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  ~Pipelines();

  Status open();
  Result<VkPipeline> find(const Kernel& kernel);
  // If any are new. Failing to costs only time, so it is no error.
  void save();

  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;

 private:
  Result<VkPipeline> compile(const Kernel& kernel) const;

  const Device& device_;
  std::string path_;
  VkPipelineCache cache_ = VK_NULL_HANDLE;
  std::map<Kernel, VkPipeline> compiled_;
  std::size_t saved_ = 0;
};

}  // namespace sedum::vulkan
