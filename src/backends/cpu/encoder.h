// Runs an encoder's graph, on all of its input at once.
//
// Packed sequences go through in bundles that are small enough for their queries, keys and values
// to stay in a core's cache. When there are enough bundles, each thread is a lane that takes whole
// ones, so nothing passes between cores. Otherwise all threads share each stage, as in a decoder.
#pragma once

#include "backends/cpu/stages.h"

namespace sedum {

class Encoder {
 public:
  // The context must outlive it.
  static Result<std::unique_ptr<Encoder>> create(const CpuContext& context, const Graph& graph);

  std::size_t lasting_bytes() const { return lasting_space_.arena.bytes().size(); }
  void release_scratch() const { lasting_space_.arena.release(lasting_space_.arena.bytes()); }
  std::size_t growth(const Step& step) const;
  Status run(const Step& step) const;

 private:
  // Where a step runs.
  struct Lane {
    ThreadPool& pool;
    const Workspace& space;
  };
  struct Layout {
    std::vector<std::span<const Sequence>> bundles;
    std::size_t lanes = 1;
    Workspace::Sizes sizes{};
  };

  Encoder(const CpuContext& context, const Graph& graph)
      : context_(context), plan_(make_plan(graph, context.weights, /*fuse=*/!options_.observer)) {}

  Layout layout_for(const Step& step) const;
  Status make_room(const Layout& layout, CpuState& state) const;
  Status run_in_lanes(const Step& step, const Layout& layout) const;
  Status run_one_bundle(const Step& step, std::span<const Sequence> bundle, Lane lane) const;
  Status run_stages(const Step& step, Lane lane) const;
  Status run_by_blocks(std::span<const Stage> stages, const Step& step, std::size_t rows,
                       Lane lane) const;
  Pass pass_over(const Step& part, std::size_t rows, Lane lane) const;

  const CpuContext& context_;
  const CpuOptions& options_ = context_.options;
  ThreadPool& pool_ = context_.pool;
  Plan plan_;
  Workspace lasting_space_{};          // For a sequence or for rows, whose number has a bound.
  std::unique_ptr<ThreadPool> alone_;  // Its loops run on whichever thread calls them.
};

}  // namespace sedum
