// A mixture of experts. The rows are grouped by the experts that they chose, so each expert's
// weights are read once a step, and meet all of its rows in the kernels of any linear layer.
//
// Each row's results are kept apart, and are summed at the end in the order of its own choices.
// Adding them as experts finish would save that memory, but the rounding would then depend on the
// threads and on the other rows of the step.
#include <algorithm>
#include <atomic>

#include "backends/cpu/matmul.h"
#include "backends/cpu/stages.h"

namespace sedum {
namespace {

class ExpertRun {
 public:
  ExpertRun(const ExpertStage& stage, const Pass& pass)
      : stage_(stage), pass_(pass), op_(*pass.graph.nodes[stage.node].as<ops::Experts>()) {}

  void run() {
    route();
    form_groups();
    if (pass_.pager != nullptr && !pass_.pager->has_experts_in_place()) find_copies();
    pass_.rows() <= kMaxGemvRows ? run_by_panels() : run_by_experts();
    sum_results();
  }

 private:
  enum Matrix : std::size_t { kGate, kUp, kDown, kMatrices };

  // The assignments of one expert.
  struct Group {
    std::size_t expert;
    std::size_t first;  // In sorted order.
    std::size_t rows;
    MatmulInput input;   // Of the gate and the up.
    MatmulInput hidden;  // Of the down. It takes over the other's memory.
    ExpertCache::Copy copy;
  };

  const Tensor& stack(std::size_t matrix) const {
    return pass_.weights.tensors[op_.matrices()[matrix]];
  }

  Tensor weight_of(const Group& group, std::size_t matrix) const {
    return stack(matrix).of_stack(group.expert, op_.routing.experts);
  }

  void route() const {
    Carver unplaced;
    const MatmulInput form(stack(kGate), 1, unplaced);
    pass_.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
      const std::size_t index = row - pass_.first_row;
      choose_experts(op_.routing, pass_.buffer(op_.router_logits).row(row),
                     pass_.weights.vector(op_.score_bias),
                     {space_.choices + index * chosen_, chosen_});
      float* out = space_.rows.row(index);
      const float* values =
          form.transformed(pass_.kernels, pass_.apply(stage_.input, row, 0, out), out);
      if (values != out) std::copy_n(values, width_, out);
    });
  }

  // A counting sort of the assignments.
  void form_groups() {
    const std::span choices(space_.choices, pass_.rows() * chosen_);
    std::vector<std::size_t> next(op_.routing.experts);
    for (const ExpertChoice& choice : choices) ++next[choice.expert];

    groups_.reserve(std::min(choices.size(), next.size()));
    std::uint8_t* free = space_.inputs;
    for (std::size_t expert = 0, first = 0; expert < next.size(); ++expert) {
      const std::size_t rows = std::exchange(next[expert], first);
      if (rows == 0) continue;
      Carver for_input(free);
      Carver for_hidden(free);
      groups_.push_back({.expert = expert,
                         .first = first,
                         .rows = rows,
                         .input = {stack(kGate), rows, for_input},
                         .hidden = {stack(kDown), rows, for_hidden}});
      free += std::max(for_input.used(), for_hidden.used());
      first += rows;
    }

    place_of_.resize(choices.size());
    row_at_.resize(choices.size());
    for (std::size_t index = 0; index < choices.size(); ++index) {
      place_of_[index] = next[choices[index].expert]++;
      row_at_[place_of_[index]] = index / chosen_;
    }
    // The longest are begun first, so that the threads finish together.
    if (pass_.rows() > kMaxGemvRows)
      std::ranges::stable_sort(groups_, std::greater(), &Group::rows);
  }

  // Storage is asked for all the experts that are missing at once, and they are left until last.
  void find_copies() {
    std::vector<ExpertCache::Use> uses;
    for (const Group& group : groups_) {
      ExpertCache::Use& use = uses.emplace_back();
      use.expert = weight_of(group, kGate).data;
      use.share = static_cast<double>(group.rows) / static_cast<double>(pass_.rows());
      for (std::size_t matrix = 0; matrix < kMatrices; ++matrix)
        use.bytes += weight_of(group, matrix).bytes();
    }
    const std::vector<ExpertCache::Copy> copies = pass_.pager->expert_cache().look_up(uses);
    for (std::size_t index = 0; index < copies.size(); ++index) groups_[index].copy = copies[index];
    const auto missing = std::ranges::stable_partition(
        groups_, [](const Group& group) { return group.copy.is_filled; });
    pass_.pool.for_each(kMatrices * missing.size(), [&](std::size_t item, std::size_t /*worker*/) {
      const Tensor weight = weight_of(missing[item / kMatrices], item % kMatrices);
      pass_.pager->read_ahead({weight.data, weight.bytes()});
    });
  }

  void gather_rows(const Group& group) const {
    for (std::size_t row = 0; row < group.rows; ++row)
      group.input.set_row(pass_.kernels, row, space_.rows.row(row_at_[group.first + row]));
  }

  // The outputs first..end - 1 of one of the expert's matrices.
  void multiply_part(const Group& group, std::size_t matrix, std::size_t first, std::size_t end,
                     const WorkerScratch& scratch) const {
    Tensor weight = weight_of(group, matrix);
    const std::size_t column = first + (matrix == kUp ? hidden_width_ : 0);
    Matmul job{.weight = weight,
               .input = matrix == kDown ? group.hidden : group.input,
               .first = first,
               .end = std::min(end, weight.rows),
               .out = {space_.results.row(group.first) + column, space_.results.stride},
               .pager = pass_.pager};
    if (group.copy.memory != nullptr) {
      job.copy = group.copy.memory->data();
      for (std::size_t earlier = 0; earlier < matrix; ++earlier)
        job.copy += weight_of(group, earlier).bytes();
    }
    if (group.copy.is_filled) {
      weight.data = std::exchange(job.copy, nullptr);
      job.pager = nullptr;
    }
    job.input.prefetch_row();
    multiply(pass_.kernels, job, scratch);
  }

  void apply_gates(const Group& group, const WorkerScratch& scratch) const {
    for (std::size_t row = 0; row < group.rows; ++row) {
      const float* gates = space_.results.row(group.first + row);
      pass_.kernels.activate(op_.activation, gates, gates + hidden_width_, hidden_width_,
                             scratch.row);
      group.hidden.set_row(pass_.kernels, row,
                           group.hidden.transformed(pass_.kernels, scratch.row, scratch.row));
    }
  }

  // Prefill: one thread takes an expert from start to end, while its rows are in the core's cache.
  // The pool would hand out experts in runs, which are too coarse for items this uneven.
  void run_by_experts() const {
    std::atomic<std::size_t> next = 0;
    pass_.pool.for_each(pass_.pool.active(), [&](std::size_t /*item*/, std::size_t worker) {
      const WorkerScratch& scratch = pass_.space.workers[worker];
      for (std::size_t index = next++; index < groups_.size(); index = next++) {
        const Group& group = groups_[index];
        gather_rows(group);
        multiply_part(group, kGate, 0, hidden_width_, scratch);
        multiply_part(group, kUp, 0, hidden_width_, scratch);
        apply_gates(group, scratch);
        multiply_part(group, kDown, 0, width_, scratch);
      }
    });
  }

  // Decoding: there may be fewer experts than threads, so their panels are shared out.
  void run_by_panels() const {
    pass_.pool.for_each(groups_.size(), [&](std::size_t index, std::size_t /*worker*/) {
      gather_rows(groups_[index]);
    });
    share_out_panels({kGate, kUp}, hidden_width_);
    pass_.pool.for_each(groups_.size(), [&](std::size_t index, std::size_t worker) {
      apply_gates(groups_[index], pass_.space.workers[worker]);
    });
    share_out_panels({kDown}, width_);
  }

  void share_out_panels(std::initializer_list<Matrix> matrices, std::size_t outputs) const {
    const std::size_t panels = divide_up(outputs, kPanelRows);
    const auto run_of_panels = [&](std::size_t first, std::size_t end, std::size_t worker) {
      while (first < end) {
        const std::size_t which = first / panels;
        const std::size_t stop = std::min(end, (which + 1) * panels);
        multiply_part(groups_[which / matrices.size()], matrices.begin()[which % matrices.size()],
                      first % panels * kPanelRows, (stop - which * panels) * kPanelRows,
                      pass_.space.workers[worker]);
        first = stop;
      }
    };
    pass_.pool.for_runs(groups_.size() * matrices.size() * panels, run_of_panels);
  }

  void sum_results() const {
    pass_.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
      float* out = pass_.buffer(stage_.node).row(row);
      const std::size_t first = (row - pass_.first_row) * chosen_;
      for (std::size_t index = first; index < first + chosen_; ++index) {
        pass_.kernels.affine(space_.results.row(place_of_[index]), 0, space_.choices[index].weight,
                             nullptr, index == first ? nullptr : out, width_, out);
      }
    });
  }

  const ExpertStage& stage_;
  const Pass& pass_;
  const ops::Experts& op_;
  const ExpertScratch& space_ = pass_.space.experts;
  std::size_t chosen_ = op_.routing.chosen;
  std::size_t width_ = stack(kGate).columns;
  std::size_t hidden_width_ = stack(kDown).columns;
  std::vector<Group> groups_;
  std::vector<std::size_t> place_of_;  // In sorted order, by row and choice.
  std::vector<std::size_t> row_at_;    // For each of those places.
};

}  // namespace

void run_stage(const ExpertStage& stage, Pass& pass) {
  if (pass.rows() > 0) ExpertRun(stage, pass).run();
}

}  // namespace sedum
