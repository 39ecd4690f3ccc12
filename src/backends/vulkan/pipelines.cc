#include "backends/vulkan/pipelines.h"

#include "base/checksum.h"
#include "platform/file.h"
// The build writes this, with kSpirv in the order of Shader.
#include "spirv.h"

namespace sedum::vulkan {
namespace {

constexpr std::size_t kMostCacheBytes = 64 << 20;

// The file is a checksum and then the driver's data. A driver checks that the data is its own, but
// may crash if it is damaged.
std::string load_cache(const std::string& path) {
  constexpr std::size_t kLead = sizeof(std::uint64_t);
  const Result<std::string> file = read_file(path, kMostCacheBytes);
  if (!file.ok() || file->size() < kLead) return {};
  const Bytes all = bytes_of(*file);
  const bool is_whole = read_unaligned<std::uint64_t>(all.data()) == checksum(all.subspan(kLead));
  return is_whole ? file->substr(kLead) : std::string();
}

Status store_cache(const std::string& path, Bytes data) {
  const std::uint64_t sum = checksum(data);
  SEDUM_ASSIGN(AtomicFile file, AtomicFile::create(path));
  SEDUM_TRY(file.write_at(0, bytes_of(std::span(&sum, 1))));
  SEDUM_TRY(file.write_at(sizeof sum, data));
  return file.commit();
}

}  // namespace

Pipelines::Pipelines(const Device& device, const std::string& cache_folder)
    : device_(device), path_(cache_folder.empty() ? "" : cache_folder + "/vulkan-pipelines") {}

Pipelines::~Pipelines() {
  if (device_.handle == VK_NULL_HANDLE) return;
  const Api& vk = device_.vk;
  for (const auto& [kernel, pipeline] : compiled_)
    vk.DestroyPipeline(device_.handle, pipeline, nullptr);
  vk.DestroyPipelineCache(device_.handle, cache_, nullptr);
  vk.DestroyPipelineLayout(device_.handle, layout, nullptr);
  vk.DestroyDescriptorSetLayout(device_.handle, set_layout, nullptr);
}

Status Pipelines::open() {
  const Api& vk = device_.vk;
  std::array<VkDescriptorSetLayoutBinding, kBindings> bindings{};
  for (Count index = 0; index < kBindings; ++index)
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = kBindings,
      .pBindings = bindings.data()};
  SEDUM_TRY(check(vk.CreateDescriptorSetLayout(device_.handle, &set, nullptr, &set_layout),
                  "lay out the bindings"));

  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Pushed)};
  const VkPipelineLayoutCreateInfo whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &set_layout,
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &pushed};
  SEDUM_TRY(check(vk.CreatePipelineLayout(device_.handle, &whole, nullptr, &layout),
                  "lay out the shaders"));

  const std::string kept = load_cache(path_);
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = kept.size(),
                                        .pInitialData = kept.data()};
  return check(vk.CreatePipelineCache(device_.handle, &cache, nullptr, &cache_),
               "cache the shaders");
}

Result<VkPipeline> Pipelines::find(const Kernel& kernel) {
  VkPipeline& pipeline = compiled_[kernel];
  if (pipeline == VK_NULL_HANDLE) {
    SEDUM_ASSIGN(pipeline, compile(kernel));
  }
  return pipeline;
}

Result<VkPipeline> Pipelines::compile(const Kernel& kernel) const {
  const Api& vk = device_.vk;
  const std::span<const Count> code = kSpirv[static_cast<std::size_t>(kernel.shader)];
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = code.size_bytes(),
                                        .pCode = code.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  SEDUM_TRY(
      check(vk.CreateShaderModule(device_.handle, &source, nullptr, &module), "load a shader"));

  std::array<VkSpecializationMapEntry, sizeof kernel.constants / sizeof(Count)> entries{};
  for (Count id = 0; id < entries.size(); ++id)
    entries[id] = {id, count(id * sizeof(Count)), sizeof(Count)};
  const VkSpecializationInfo constants{entries.size(), entries.data(), sizeof kernel.constants,
                                       kernel.constants.data()};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout};
  if (kernel.shader == Shader::kMatrixTiles)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      vk.CreateComputePipelines(device_.handle, cache_, 1, &info, nullptr, &pipeline);
  vk.DestroyShaderModule(device_.handle, module, nullptr);
  SEDUM_TRY(check(result, "compile a shader"));
  return pipeline;
}

void Pipelines::save() {
  if (path_.empty() || std::exchange(saved_, compiled_.size()) == compiled_.size()) return;
  std::size_t size = 0;
  if (device_.vk.GetPipelineCacheData(device_.handle, cache_, &size, nullptr) != VK_SUCCESS) return;
  std::vector<std::uint8_t> data(size);
  if (device_.vk.GetPipelineCacheData(device_.handle, cache_, &size, data.data()) == VK_SUCCESS)
    static_cast<void>(store_cache(path_, std::span(data).first(size)));
}

}  // namespace sedum::vulkan
