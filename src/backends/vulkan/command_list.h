// A step's commands, and the memory that they work in. It is written whole before anything runs, so
// the buffers can be made just as large as it turns out to need.
#pragma once

#include <functional>
#include <map>

#include "backends/vulkan/queue.h"

namespace sedum::vulkan {

// What lasts from one list to the next.
struct Workspace {
  explicit Workspace(const Device& device)
      : scratch(device), inputs(device, Use::kWrites), outputs(device, Use::kReads) {}

  Buffer scratch;
  Buffer inputs;
  Buffer outputs;
};

// If it is scratch, later commands may reuse it once the last copy of this has gone.
using SharedRange = std::shared_ptr<const Range>;

class CommandList {
 public:
  explicit CommandList(Workspace& space) : space_(space) {}
  CommandList(const CommandList&) = delete;
  CommandList& operator=(const CommandList&) = delete;

  SharedRange scratch(std::size_t bytes);
  // `fill` is called before anything runs. It must only write, since reading there is slow.
  SharedRange input(std::size_t bytes, std::function<void(std::uint8_t*)> fill);
  // `take` is called when the submission that is now being written has run, and the next
  // submission then has the use of the memory.
  Range output(std::size_t bytes, std::function<void(const std::uint8_t*)> take);

  void add(const Command& command) { submissions_.back().commands.push_back(command); }
  void end_submission();

  // It heeds the step's pause and cancellation between submissions.
  Status run(Queue& queue, const StepControl& control);

 private:
  struct Submission {
    std::vector<Command> commands;
    std::vector<std::function<void()>> takers;
    std::size_t output_bytes = 0;
  };

  Workspace& space_;
  std::map<std::size_t, std::size_t> in_use_;  // The scratch's ends, by their starts.
  std::size_t scratch_bytes_ = 0;
  std::size_t input_bytes_ = 0;
  std::vector<std::function<void()>> fillers_;
  std::vector<Submission> submissions_{1};
};

}  // namespace sedum::vulkan
