#include "backends/vulkan/command_list.h"

#include <bit>

namespace sedum::vulkan {
namespace {

// Within an eighth, so that steps which keep growing seldom need new buffers.
std::size_t with_slack(std::size_t bytes) {
  return round_up(bytes, std::max<std::size_t>(std::bit_floor(bytes) / 8, 64 << 10));
}

}  // namespace

// The first gap that fits.
SharedRange CommandList::scratch(std::size_t bytes) {
  const std::size_t size = round_up(bytes, kRangeAlignment);
  std::size_t start = 0;
  for (const auto& [taken, end] : in_use_) {
    if (start + size <= taken) break;
    start = end;
  }
  in_use_[start] = start + size;
  scratch_bytes_ = std::max(scratch_bytes_, start + size);
  return {new Range{&space_.scratch, start, bytes}, [this](const Range* range) {
            in_use_.erase(range->offset);
            delete range;
          }};
}

SharedRange CommandList::input(std::size_t bytes, std::function<void(std::uint8_t*)> fill) {
  const std::size_t start = input_bytes_;
  input_bytes_ += round_up(bytes, kRangeAlignment);
  fillers_.emplace_back(
      [this, start, fill = std::move(fill)] { fill(space_.inputs.data() + start); });
  return std::make_shared<Range>(Range{&space_.inputs, start, bytes});
}

Range CommandList::output(std::size_t bytes, std::function<void(const std::uint8_t*)> take) {
  Submission& open = submissions_.back();
  const std::size_t start = open.output_bytes;
  open.output_bytes += round_up(bytes, kRangeAlignment);
  open.takers.emplace_back(
      [this, start, take = std::move(take)] { take(space_.outputs.data() + start); });
  return {&space_.outputs, start, bytes};
}

void CommandList::end_submission() { submissions_.emplace_back(); }

Status CommandList::run(Queue& queue, const StepControl& control) {
  SEDUM_TRY(space_.scratch.reserve(with_slack(scratch_bytes_)));
  SEDUM_TRY(space_.inputs.reserve(with_slack(input_bytes_)));
  for (const auto& fill : fillers_) fill();
  for (const Submission& submission : submissions_) {
    SEDUM_TRY(may_go_on(control));
    SEDUM_TRY(space_.outputs.reserve(with_slack(submission.output_bytes)));
    SEDUM_TRY(queue.run(submission.commands));
    for (const auto& take : submission.takers) take();
  }
  return {};
}

}  // namespace sedum::vulkan
