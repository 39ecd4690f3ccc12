// Linear layers: the input is prepared once for all siblings, and then their outputs are shared out
// a panel at a time.
#include <algorithm>

#include "backends/cpu/matmul.h"
#include "backends/cpu/stages.h"

namespace sedum {
namespace {

// A panel of the result is a few lines in each of many rows, which no processor prefetches by
// itself.
constexpr std::size_t kRowsAhead = 12;

// One layer's way through an adapter. The rows go down to its rank before any layer is multiplied,
// and come up a panel at a time, as that layer's addend.
struct Detour {
  Detour(NodeId node, const LowRankUpdate& matrices, std::size_t rows, Carver& memory)
      : layer(node),
        update(&matrices),
        narrow(memory.buffer(rows, matrices.down.rows)),
        input(matrices.up, rows, memory) {}

  void go_down(const Kernels& kernels, const MatmulInput& from,
               const WorkerScratch& scratch) const {
    multiply(kernels,
             {.weight = update->down, .input = from, .end = update->down.rows, .out = narrow},
             scratch);
    for (std::size_t row = 0; row < from.rows(); ++row)
      input.set_row(kernels, row, input.transformed(kernels, narrow.row(row), narrow.row(row)));
  }

  NodeId layer;
  const LowRankUpdate* update;
  Buffer narrow;
  MatmulInput input;  // The same rows, for going up.
};

class LinearRun {
 public:
  LinearRun(const LinearStage& stage, const Pass& pass)
      : stage_(stage), pass_(pass), first_(weight_of(stage.layers[0])) {
    Carver memory(pass.space.matmul_input);
    input_ = MatmulInput(first_, pass.rows(), memory);
    const AdapterWeights* adapter = pass.step.input.adapter;
    if (adapter == nullptr) return;
    Carver adapters_memory(adapter->scratch);
    for (const NodeId layer : stage.layers) {
      const WeightId weight = pass.graph.nodes[layer].matmul()->weight;
      if (const LowRankUpdate* update = pass.step.input.update_of(weight))
        detours_.emplace_back(layer, *update, pass.rows(), adapters_memory);
    }
  }

  void prepare_input() const {
    pass_.each_row([&](std::size_t row, const WorkerScratch& scratch) {
      if (pass_.rows() <= kMaxGemvRows) {
        pass_.prefetch_for(stage_.input, row, 0, first_.columns);
        prefetch(first_.smoothing, first_.columns * sizeof(float));
      } else if (row + 1 < pass_.end_row()) {
        prefetch(pass_.buffer(stage_.input.source).row(row + 1), first_.columns * sizeof(float));
      }
      input_.set_row(pass_.kernels, row - pass_.first_row, transformed_input(row, scratch.row));
    });
    pass_.pool.for_each(detours_.size(), [&](std::size_t index, std::size_t worker) {
      detours_[index].go_down(pass_.kernels, input_, pass_.space.workers[worker]);
    });
  }

  void multiply_siblings() const {
    std::size_t panels = 0;
    for (const NodeId layer : stage_.layers) panels += panels_of(layer);
    // Few rows come up beforehand, in one long stream for each thread. Short streams between those
    // of the layers would each wait for memory.
    const bool come_up_first = !detours_.empty() && pass_.rows() <= kMaxGemvRows;
    if (come_up_first) {
      const std::size_t team = pass_.pool.active();
      pass_.pool.for_each(team, [&](std::size_t item, std::size_t worker) {
        each_layer_in({panels * item / team, panels * (item + 1) / team},
                      [&](NodeId layer, Panels own, Buffer out, const float* addend) {
                        come_up(layer, own, out, addend, pass_.space.workers[worker]);
                      });
      });
    }
    pass_.pool.for_runs(panels, [&](std::size_t first, std::size_t end, std::size_t worker) {
      const WorkerScratch& scratch = pass_.space.workers[worker];
      input_.prefetch_row();
      each_layer_in({first, end}, [&](NodeId layer, Panels own, Buffer out, const float* addend) {
        if (!come_up_first) come_up(layer, own, out, addend, scratch);
        multiply(layer, own, out, addend, scratch);
      });
    });
  }

  // Few rows are bound by memory, and going back and forth between two matrices would cost a fifth
  // of the bandwidth. So both are read straight through, and gated afterwards.
  void multiply_then_gate() const {
    multiply_siblings();
    pass_.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
      float* gates = pass_.buffer(*stage_.result).row(row);
      pass_.kernels.activate(*stage_.gate, gates, pass_.space.few_ups.row(row - pass_.first_row),
                             first_.rows, gates);
    });
  }

  void multiply_gated() const {
    if (pass_.rows() <= kMaxGemvRows) return multiply_then_gate();
    pass_.pool.for_each(panels_of(stage_.layers[0]), [&](std::size_t panel, std::size_t worker) {
      const WorkerScratch& scratch = pass_.space.workers[worker];
      const Buffer gates{scratch.gates, kPanelRows};
      const Buffer values{gates.row(pass_.rows()), kPanelRows};
      for (const auto& [layer, results] :
           {std::pair(stage_.layers[0], gates), std::pair(stage_.layers[1], values)}) {
        come_up(layer, {panel, panel + 1}, results, nullptr, scratch);
        multiply(layer, {panel, panel + 1}, results, nullptr, scratch);
      }
      const Buffer out = rows_of(*stage_.result, panel);
      const std::size_t outputs = std::min(kPanelRows, first_.rows - panel * kPanelRows);
      for (std::size_t row = 0; row < pass_.rows(); ++row) {
        prefetch(out.row(std::min(row + kRowsAhead, pass_.rows() - 1)), outputs * sizeof(float));
        pass_.kernels.activate(*stage_.gate, gates.row(row), values.row(row), outputs,
                               out.row(row));
      }
    });
  }

  void multiply_head(const ops::Logits& head) const {
    multiply_siblings();
    pass_.each_row([&](std::size_t row, const WorkerScratch& scratch) {
      const std::span logits(pass_.step.output.values + (row - pass_.first_row) * first_.rows,
                             first_.rows);
      const HostRows host = pass_.host_rows(scratch);
      if (first_.residual != nullptr)
        host.refine(first_, transformed_input(row, scratch.row), scratch.second_row, logits);
      if (head.soft_cap > 0) host.soft_cap(logits, head.soft_cap);
    });
  }

 private:
  struct Panels {
    std::size_t first;
    std::size_t end;  // May lie past the layer's last.
  };

  const Tensor& weight_of(NodeId layer) const {
    return pass_.weights.tensors[pass_.graph.nodes[layer].matmul()->weight];
  }

  std::size_t panels_of(NodeId layer) const {
    return divide_up(pass_.graph.nodes[layer].columns, kPanelRows);
  }

  Buffer rows_of(NodeId node, std::size_t panel) const {
    const Buffer& buffer = pass_.buffer(node);
    return {buffer.row(pass_.first_row) + panel * kPanelRows, buffer.stride};
  }

  Buffer output_of(NodeId layer, std::size_t panel) const {
    const std::size_t start = panel * kPanelRows;
    if (pass_.graph.nodes[layer].is<ops::Logits>())
      return {pass_.step.output.values + start, first_.rows};
    const Buffer& ups = pass_.space.few_ups;
    if (stage_.gate && layer == stage_.layers[1]) return {ups.data + start, ups.stride};
    return rows_of(stage_.result.value_or(layer), panel);
  }

  const float* transformed_input(std::size_t row, float* out) const {
    return input_.transformed(pass_.kernels, pass_.apply(stage_.input, row, 0, out), out);
  }

  // `panels` are counted through all the siblings.
  void each_layer_in(Panels panels, const auto& body) const {
    auto [first, end] = panels;
    for (const NodeId layer : stage_.layers) {
      const std::size_t own = panels_of(layer);
      if (first < std::min(end, own)) {
        body(layer, Panels{first, end}, output_of(layer, first),
             stage_.addend ? rows_of(*stage_.addend, first).data : nullptr);
      }
      first -= std::min(first, own);
      end -= std::min(end, own);
    }
  }

  const Detour* detour_of(NodeId layer) const {
    const auto found = std::ranges::find(detours_, layer, &Detour::layer);
    return found == detours_.end() ? nullptr : &*found;
  }

  // If the layer has an adapter, this leaves its part and the addend in `out`, for multiply().
  void come_up(NodeId layer, Panels panels, Buffer out, const float* addend,
               const WorkerScratch& scratch) const {
    const Detour* detour = detour_of(layer);
    if (detour == nullptr) return;
    sedum::multiply(pass_.kernels,
                    {.weight = detour->update->up,
                     .input = detour->input,
                     .first = panels.first * kPanelRows,
                     .end = std::min(panels.end * kPanelRows, detour->update->up.rows),
                     .out = out,
                     .addend = addend},
                    scratch);
  }

  void multiply(NodeId layer, Panels panels, Buffer out, const float* addend,
                const WorkerScratch& scratch) const {
    const Tensor& weight = weight_of(layer);
    const float* bias = pass_.weights.vector(pass_.graph.nodes[layer].matmul()->bias);
    const std::size_t first = panels.first * kPanelRows;
    const std::size_t end = std::min(panels.end * kPanelRows, weight.rows);
    sedum::multiply(pass_.kernels,
                    {.weight = weight,
                     .input = input_,
                     .first = first,
                     .end = end,
                     .out = out,
                     .bias = bias == nullptr ? nullptr : bias + first,
                     .addend = detour_of(layer) == nullptr ? addend : out.data,
                     .pager = pass_.pager},
                    scratch);
  }

  const LinearStage& stage_;
  const Pass& pass_;
  const Tensor& first_;
  MatmulInput input_;
  std::vector<Detour> detours_;
};

}  // namespace

std::size_t adapter_scratch_bytes(const Graph& graph, const AdapterWeights& adapter,
                                  std::size_t rows) {
  std::size_t most = 0;
  for (const Node& input : graph.nodes) {
    Carver measurer;
    for (const NodeId reader : input.readers) {
      const ops::Linear* layer = graph.nodes[reader].matmul();
      if (layer == nullptr || !adapter.updates[layer->weight]) continue;
      const Detour unplaced(reader, *adapter.updates[layer->weight], rows, measurer);
    }
    most = std::max(most, measurer.used());
  }
  return most;
}

void run_stage(const LinearStage& stage, Pass& pass) {
  const auto* head = pass.graph.nodes[stage.layers[0]].as<ops::Logits>();
  if (head != nullptr) pass.keep_only_wanted_rows();
  if (pass.rows() == 0) return;

  const LinearRun run(stage, pass);
  run.prepare_input();
  if (head != nullptr) return run.multiply_head(*head);
  if (stage.gate) return run.multiply_gated();
  run.multiply_siblings();
}

}  // namespace sedum
