// Linear layers, and the head.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

constexpr std::size_t kRowsTogether = 4;  // Of a few, that one reading of the weights serves.
constexpr std::size_t kHeadRows = 32;     // Whose logits are made at a time.

int form_for(const Tensor& weight) {
  if (!is_tiled(weight.encoding)) return kAsFloats;
  return uses_hadamard(weight.encoding) ? kAsRotatedBytes : kAsGroupedBytes;
}

// These three fill in what the weight's encoding settles.
void describe_floats(const Tensor& weight, Kernel& kernel) {
  const int encoding = weight.encoding == Encoding::kF32   ? kF32Weights
                       : weight.encoding == Encoding::kF16 ? kF16Weights
                                                           : kBf16Weights;
  kernel.constants = {count(encoding), weight.columns % 4 == 0};
}

void describe_rotated(const Tensor& weight, Kernel& kernel, ProductCall& call) {
  const bool is_int4 = weight.encoding == Encoding::kInt4Tiles;
  kernel.constants = {is_int4 ? 4U : 8U};
  call.sub_scales = kTileScaleBytes;
  call.codes = count(is_int4 ? tile_codes_offset(kInt4Format, call.width / kGroupSize) : kTileScaleBytes);
  call.zero = is_int4 ? kNibbleBias : 0;
}

void describe_blocks(const BlockLayout& layout, Kernel& kernel, ProductCall& call) {
  const BlockPlaces places = places_of(layout);
  kernel.constants = {count(bits_of(layout.kind)), count(layout.columns / kGroupSize),
                      layout.has_floors, layout.kind == CodeKind::kTable};
  call.block_bytes = count(places.end);
  call.floors = count(places.floors);
  call.sub_scales = count(places.sub_scales);
  call.sub_floors = count(places.sub_floors);
  call.codes = count(places.codes);
  call.zero = count(layout.zero);
  std::memcpy(call.code_table, kCodeTable, sizeof kCodeTable);
}

// Picks the shader, and returns its workgroups.
std::array<std::size_t, 3> share_out(int form, const ProductCall& call, const Device& device,
                                     Kernel& kernel) {
  if (call.rows <= kFewRows) {
    const Count together = call.rows == 1 ? 1 : kRowsTogether;
    if (form == kAsFloats) {
      kernel.shader = Shader::kFewFloats;
      kernel.constants[2] = together;
    } else {
      kernel.shader = device.has_dots ? Shader::kFewTilesByDots : Shader::kFewTiles;
      kernel.constants[4] = call.width >= 1024 ? 128 : 64;  // Threads.
      kernel.constants[5] = together;
    }
    return {divide_up(call.outputs, form == kAsFloats ? kFewFloatOutputs : kTileRows),
            divide_up(call.rows, together), 1};
  }
  if (form == kAsFloats) {
    kernel.shader = Shader::kManyFloats;
  } else if (form == kAsRotatedBytes && device.matrices) {
    const auto [height, breadth, depth, subgroups] = *device.matrices;
    kernel.shader = Shader::kMatrixTiles;
    std::ranges::copy(std::array{height, breadth, depth, subgroups}, &kernel.constants[4]);
  } else {
    kernel.shader = device.has_dots ? Shader::kManyTilesByDots : Shader::kManyTiles;
  }
  return {divide_up(call.rows, kPanelInputRows), divide_up(call.outputs, kPanelOutputs), 1};
}

}  // namespace

// Siblings share it.
const Prepared& Pass::prepare(Value& value, const Tensor& weight) {
  const int form = form_for(weight);
  if (const std::optional<Prepared>& last = value.prepared;
      last && last->form == form && last->smoothing == weight.smoothing &&
      last->hadamard_block == weight.hadamard_block && last->first_row == first_row_) {
    return *last;
  }
  if (value.rope != nullptr || value.is_normed_in_groups()) stored(value);
  const std::size_t width = padded_width(value.columns);
  const std::size_t numbers = live_rows(value.rows) * width;
  Prepared& made =
      value.prepared.emplace(Prepared{form, weight.smoothing, weight.hadamard_block, first_row_});
  Dispatch dispatch = rows_dispatch(value, form, width);
  const auto bind = [&](std::size_t slot, Held& held, std::size_t bytes) {
    held = script_.scratch(bytes);
    dispatch.bindings[slot] = *held;
  };
  dispatch.bindings[4] = on_device_.floats(weight.smoothing, width);
  if (form != kAsGroupedBytes) bind(5, made.floats, numbers * sizeof(float));
  if (form != kAsFloats) {
    bind(6, made.codes, numbers);
    bind(7, made.scales, numbers / (form == kAsRotatedBytes ? width : kGroupSize) * sizeof(float));
  }
  script_.add(dispatch);
  return made;
}

void Pass::multiply(const Node& node, Range addend, Range result) {
  const Tensor& weight = weights_.tensors[*node.weight];
  const Prepared& x = prepare(input(node, 0), weight);
  Kernel kernel{};
  ProductCall call{.columns = count(weight.columns),
                   .width = count(padded_width(weight.columns)),
                   .result_stride = count(weight.rows),
                   .tile_bytes = count(unit_bytes(weight.encoding, weight.columns))};
  if (x.form == kAsFloats) describe_floats(weight, kernel);
  if (x.form == kAsRotatedBytes) describe_rotated(weight, kernel, call);
  if (x.form == kAsGroupedBytes)
    describe_blocks(info_of(weight.encoding).blocks->layout, kernel, call);

  const std::size_t part_rows = on_device_.part_rows(weight);
  const std::size_t rows = live_rows(input(node, 0).rows);
  const auto write_run = [&](std::size_t first_row, std::size_t run) {
    const auto of_run = [&](const Held& all) {
      return all ? all->from(all->size / rows * first_row) : Range();
    };
    call.rows = count(run);
    for (std::size_t first = 0; first < weight.rows; first += part_rows) {
      const std::size_t corner = (first_row * weight.rows + first) * sizeof(float);
      call.outputs = count(std::min(part_rows, weight.rows - first));
      const auto groups = share_out(x.form, call, fixture_.device, kernel);
      script_.add(Dispatch{
          .kernel = kernel,
          .call = words_of(call),
          .bindings = {on_device_.part(weight, first), of_run(x.codes ? x.codes : x.floats),
                       of_run(x.scales), on_device_.vector(node.bias).from(first * sizeof(float)),
                       addend.from(corner), result.from(corner)},
          .outputs = 5,
          .groups = groups});
    }
  };
  // The head's result belongs to one submission.
  if (node.op == Op::kHead) return write_run(0, rows);
  in_runs(rows, weight.rows * weight.columns, write_run);
}

// If it is only to be added to an earlier value, it makes that sum instead.
Value Pass::linear(NodeId id) {
  const Node& node = graph_.nodes[id];
  const std::vector<NodeId>& readers = fixture_.readers[id];
  const bool is_term = readers.size() == 1 && graph_.nodes[readers[0]].op == Op::kAdd;
  const NodeId other = is_term ? std::ranges::min(graph_.nodes[readers[0]].inputs) : id;
  const Range addend = other < id ? live(stored(values_[other])) : Range();
  // Before the result is given room, so that the two dispatches never clash over it.
  prepare(input(node, 0), weights_.tensors[*node.weight]);
  Value result = fresh(input(node, 0).rows, node.columns);
  multiply(node, addend, live(result));
  if (other < id) values_[readers[0]] = result;
  return result;
}

void Pass::head(const Node& node) {
  const Tensor& weight = weights_.tensors[*node.weight];
  const std::size_t width = padded_width(weight.columns);
  fetched_.resize(std::max(fetched_.size(), HostRows::fetched_bytes(weight)));
  keep_only_wanted_rows();
  while (first_row_ < rows_.size()) {
    end_row_ = std::min(first_row_ + kHeadRows, rows_.size());
    const std::size_t logit_floats = (end_row_ - first_row_) * node.columns;
    const std::size_t input_floats =
        weight.residual == nullptr ? 0 : (end_row_ - first_row_) * width;
    // The logits come after any rotated inputs.
    const auto take = [=, this, &node, first = first_row_,
                       end = end_row_](const std::uint8_t* bytes) {
      const auto* floats = reinterpret_cast<const float*>(bytes);
      for (std::size_t row = first; row < end; ++row) {
        finish_logits(node, rows_[row], floats + input_floats + (row - first) * node.columns,
                      floats + (row - first) * width);
      }
    };
    const Range out = script_.output((input_floats + logit_floats) * sizeof(float), take);
    multiply(node, {}, out.from(input_floats * sizeof(float)));
    if (input_floats > 0)
      script_.add(
          Copy{*input(node, 0).prepared->floats, out.part(0, input_floats * sizeof(float))});
    first_row_ = end_row_;
    if (first_row_ < rows_.size()) script_.end_submission();
  }
}

void Pass::finish_logits(const Node& node, Row row, const float* made, const float* rotated) {
  const Step& step = *row.step;
  const std::size_t unwanted =
      (step.encodes() ? rows_.size() : step.tokens.size()) - step.logit_rows;
  if (row.index < unwanted) return;
  const std::span logits(step.logits + (row.index - unwanted) * node.columns, node.columns);
  std::copy_n(made, logits.size(), logits.begin());
  if (const Tensor& weight = weights_.tensors[*node.weight]; weight.residual != nullptr) {
    std::vector<float> scratch(padded_width(weight.columns));
    host_rows().refine(weight, rotated, scratch.data(), logits);
  }
  if (node.scale > 0) host_rows().soft_cap(logits, node.scale);
}

}  // namespace sedum::vulkan
