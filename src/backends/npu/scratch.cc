#include "backends/npu/scratch.h"

namespace sedum::npu {

Result<Floats> Scratch::take(std::size_t count) {
  constexpr std::size_t kPage = 16 << 10;
  const std::size_t bytes = round_up(count * sizeof(float), kPage);
  const auto is_enough = [&](const Block& block) { return block.memory.bytes().size() >= bytes; };
  // Small requests leave the large blocks alone, or each might come to hold one.
  auto found = std::ranges::find_if(blocks_, [&](const Block& block) {
    return !block.is_taken && is_enough(block) && block.memory.bytes().size() <= 2 * bytes;
  });
  if (found == blocks_.end()) {
    Result<SharedReservation> room = context_.reserve(bytes);
    if (!room.ok()) {
      release();
      room = context_.reserve(bytes);
    }
    SEDUM_TRY(room);
    SEDUM_ASSIGN(Mapping memory, Mapping::zeroed(bytes));
    found = blocks_.insert(std::ranges::find_if(blocks_, is_enough),
                           {*std::move(room), std::move(memory)});
  }
  found->is_taken = true;
  return Floats(reinterpret_cast<float*>(found->memory.data()), {&*found});
}

void Scratch::release() {
  blocks_.remove_if([](const Block& block) { return !block.is_taken; });
}

}  // namespace sedum::npu
