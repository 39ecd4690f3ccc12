#include "backends/vulkan/queue.h"

#include <bit>

namespace sedum::vulkan {
namespace {

constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

bool overlap(const Range& left, const Range& right) {
  return left.buffer == right.buffer && left.offset < right.offset + right.size &&
         right.offset < left.offset + left.size;
}

}  // namespace

Queue::~Queue() {
  if (device_.handle == VK_NULL_HANDLE) return;
  vk_.DestroyFence(device_.handle, fence_, nullptr);
  vk_.DestroyCommandPool(device_.handle, command_pool_, nullptr);
  vk_.DestroyDescriptorPool(device_.handle, set_pool_, nullptr);
}

Status Queue::open() {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = device_.queue_family};
  SEDUM_TRY(check(vk_.CreateCommandPool(device_.handle, &pool, nullptr, &command_pool_),
                  "make a command pool"));
  const VkCommandBufferAllocateInfo one{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = command_pool_,
                                        .commandBufferCount = 1};
  SEDUM_TRY(check(vk_.AllocateCommandBuffers(device_.handle, &one, &recording_),
                  "make a command buffer"));
  const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  return check(vk_.CreateFence(device_.handle, &fence, nullptr, &fence_), "make a fence");
}

// All that changes from token to token is in buffers, so a reply is recorded about once a block.
Status Queue::run(const std::vector<Command>& commands) {
  if (commands.empty()) return {};
  if (buffers_made_ != device_.buffers_made || commands != recorded_) {
    recorded_.clear();
    SEDUM_TRY(record(commands));
    recorded_ = commands;
    buffers_made_ = device_.buffers_made;
  }
  const VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                .commandBufferCount = 1,
                                .pCommandBuffers = &recording_};
  VkResult result = vk_.QueueSubmit(device_.queue, 1, &submission, fence_);
  // The wait ends even if the device hangs, since the system then takes it away.
  if (result == VK_SUCCESS)
    result = vk_.WaitForFences(device_.handle, 1, &fence_, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) result = vk_.ResetFences(device_.handle, 1, &fence_);
  if (result != VK_SUCCESS) vk_.DeviceWaitIdle(device_.handle);
  return check(result, "run a step");
}

Status Queue::record(const std::vector<Command>& commands) {
  constexpr std::string_view kAction = "record a step";
  SEDUM_TRY(check(vk_.ResetCommandPool(device_.handle, command_pool_, 0), kAction));
  SEDUM_TRY(reserve_sets(commands.size()));
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  SEDUM_TRY(check(vk_.BeginCommandBuffer(recording_, &begin), kAction));
  add_barrier(kWorkStages, kReads | kWrites);
  for (const Command& command : commands) {
    if (const auto* copy = std::get_if<Copy>(&command)) {
      add(*copy);
    } else {
      SEDUM_TRY(add(std::get<Dispatch>(command)));
    }
  }
  add_barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return check(vk_.EndCommandBuffer(recording_), kAction);
}

Status Queue::reserve_sets(std::size_t sets) {
  if (sets <= most_sets_)
    return check(vk_.ResetDescriptorPool(device_.handle, set_pool_, 0), "free bindings");
  vk_.DestroyDescriptorPool(device_.handle, std::exchange(set_pool_, VK_NULL_HANDLE), nullptr);
  most_sets_ = std::bit_ceil(sets);
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count(most_sets_ * kBindings)};
  const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = count(most_sets_),
                                        .poolSizeCount = 1,
                                        .pPoolSizes = &size};
  return check(vk_.CreateDescriptorPool(device_.handle, &info, nullptr, &set_pool_),
               "make bindings");
}

Status Queue::add(const Dispatch& dispatch) {
  const VkPhysicalDeviceLimits& limits = device_.limits();
  for (std::size_t axis = 0; axis < dispatch.groups.size(); ++axis) {
    if (dispatch.groups[axis] <= limits.maxComputeWorkGroupCount[axis]) continue;
    return fail(ErrorKind::kUnsupported, "a step needs {} workgroups, and the GPU's limit is {}",
                dispatch.groups[axis], limits.maxComputeWorkGroupCount[axis]);
  }

  Pushed pushed{.call = dispatch.call};
  std::array<VkDescriptorBufferInfo, kBindings> bound{};
  std::array<Access, kBindings> accesses{};
  std::size_t present = 0;
  VkDescriptorBufferInfo output{};
  for (std::size_t slot = 0; slot < kBindings; ++slot) {
    Range range = dispatch.bindings[slot];
    pushed.starts[slot] = kAbsent;
    if (range.buffer == nullptr) continue;
    const std::size_t lead = range.offset % limits.minStorageBufferOffsetAlignment;
    range = {range.buffer, range.offset - lead, range.size + lead};
    if (range.size > limits.maxStorageBufferRange) {
      return fail(ErrorKind::kUnsupported,
                  "a step needs {} MiB in one piece, and the GPU's limit is {}",
                  divide_up(range.size, 1 << 20), limits.maxStorageBufferRange >> 20);
    }
    pushed.starts[slot] = count(lead / sizeof(Count));
    output = bound[slot] = {range.buffer->handle(), range.offset, range.size};
    accesses[present++] = {range, slot >= dispatch.outputs};
  }
  // Vulkan wants a buffer even where the shader will not look.
  for (VkDescriptorBufferInfo& info : bound) info = info.buffer == VK_NULL_HANDLE ? output : info;

  SEDUM_ASSIGN(VkPipeline pipeline, pipelines_.find(dispatch.kernel));
  const VkDescriptorSetAllocateInfo one{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = set_pool_,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &pipelines_.set_layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  SEDUM_TRY(check(vk_.AllocateDescriptorSets(device_.handle, &one, &set), "bind buffers"));
  std::array<VkWriteDescriptorSet, kBindings> writes{};
  for (Count slot = 0; slot < kBindings; ++slot) {
    writes[slot] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                    .dstSet = set,
                    .dstBinding = slot,
                    .descriptorCount = 1,
                    .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                    .pBufferInfo = &bound[slot]};
  }
  vk_.UpdateDescriptorSets(device_.handle, kBindings, writes.data(), 0, nullptr);

  order_after_hazards(std::span(accesses).first(present));
  vk_.CmdBindPipeline(recording_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vk_.CmdBindDescriptorSets(recording_, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.layout, 0, 1,
                            &set, 0, nullptr);
  vk_.CmdPushConstants(recording_, pipelines_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed,
                       &pushed);
  const auto [across, down, deep] = dispatch.groups;
  vk_.CmdDispatch(recording_, count(across), count(down), count(deep));
  return {};
}

void Queue::add(const Copy& copy) {
  order_after_hazards(std::array{Access{copy.from, false}, Access{copy.to, true}});
  const VkBufferCopy region{copy.from.offset, copy.to.offset, copy.from.size};
  vk_.CmdCopyBuffer(recording_, copy.from.buffer->handle(), copy.to.buffer->handle(), 1, &region);
}

void Queue::order_after_hazards(std::span<const Access> accesses) {
  const auto clashes = [&](const Access& earlier) {
    return std::ranges::any_of(accesses, [&](const Access& own) {
      return (own.writes || earlier.writes) && overlap(own.range, earlier.range);
    });
  };
  if (std::ranges::any_of(unordered_, clashes)) add_barrier(kWorkStages, kReads | kWrites);
  unordered_.insert(unordered_.end(), accesses.begin(), accesses.end());
}

void Queue::add_barrier(VkPipelineStageFlags next_stages, VkAccessFlags next_accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, next_accesses};
  vk_.CmdPipelineBarrier(recording_, kWorkStages, next_stages, 0, 1, &barrier, 0, nullptr, 0,
                         nullptr);
  unordered_.clear();
}

}  // namespace sedum::vulkan
