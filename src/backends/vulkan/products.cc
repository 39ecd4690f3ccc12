// Linear layers, and the head.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

constexpr std::size_t kRowsTogether = 4;  // Of a few, that one reading of the weights serves.
constexpr std::size_t kHeadRows = 32;     // Whose logits are made at a time.

int form_for(const Tensor& weight) {
  // In the order of ActivationFormat.
  constexpr std::array kForms = {kAsFloats, kAsRotatedBytes, kAsGroupedBytes};
  return kForms[static_cast<std::size_t>(activation_format(weight.encoding))];
}

// These three fill in what the weight's encoding settles.
void describe_floats(const Tensor& weight, Kernel& kernel) {
  const int encoding = weight.encoding == Encoding::kF32   ? kF32Weights
                       : weight.encoding == Encoding::kF16 ? kF16Weights
                                                           : kBf16Weights;
  kernel.constants = {count(encoding), weight.columns % 4 == 0};
}

void describe_integers(const Tensor& weight, Kernel& kernel, ProductCall& call) {
  const IntegerFormat& format = *info_of(weight.encoding).integers;
  kernel.constants = {count(format.bits)};
  call.sub_scales = kTileScaleBytes;
  call.codes = count(tile_codes_offset(format, call.width / kGroupSize));
  call.zero = count(format.sub_scale_bits > 0 ? -format.least_code : 0);
}

void describe_blocks(const BlockLayout& layout, Kernel& kernel, ProductCall& call) {
  const BlockPlaces places = places_of(layout);
  kernel.constants = {count(bits_of(layout.kind)), count(layout.columns / kGroupSize),
                      layout.has_floors, layout.kind == CodeKind::kTable};
  kernel.constants[8] = layout.has_sub_scales;
  call.block_bytes = count(places.end);
  call.floors = count(places.floors);
  call.sub_scales = count(places.sub_scales);
  call.sub_floors = count(places.sub_floors);
  call.codes = count(places.codes);
  call.zero = count(layout.zero);
  if (layout.table != nullptr) std::memcpy(call.code_table, layout.table, kTableCodes);
}

// Picks the shader, and returns its workgroups.
std::array<std::size_t, 3> share_out(int form, const ProductCall& call, const Device& device,
                                     Kernel& kernel) {
  if (call.rows <= kMaxGemvRows) {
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
  const auto bind = [&](std::size_t slot, SharedRange& held, std::size_t bytes) {
    held = commands_.scratch(bytes);
    dispatch.bindings[slot] = *held;
  };
  dispatch.bindings[4] = on_device_.floats(weight.smoothing, width);
  if (form != kAsGroupedBytes) bind(5, made.floats, numbers * sizeof(float));
  if (form != kAsFloats) {
    bind(6, made.codes, numbers);
    bind(7, made.scales, numbers / (form == kAsRotatedBytes ? width : kGroupSize) * sizeof(float));
  }
  commands_.add(dispatch);
  return made;
}

void Pass::multiply(const ops::Linear& op, Range addend, Range result) {
  const Tensor& weight = weights_.tensors[op.weight];
  const Prepared& x = prepare(values_[op.input], weight);
  Kernel kernel{};
  ProductCall call{.columns = count(weight.columns),
                   .width = count(padded_width(weight.columns)),
                   .result_stride = count(weight.rows),
                   .tile_bytes = count(unit_bytes(weight.encoding, weight.columns))};
  if (x.form == kAsFloats) describe_floats(weight, kernel);
  if (x.form == kAsRotatedBytes) describe_integers(weight, kernel, call);
  if (x.form == kAsGroupedBytes)
    describe_blocks(info_of(weight.encoding).blocks->layout, kernel, call);

  const std::size_t part_rows = on_device_.part_rows(weight);
  const std::size_t rows = live_rows(values_[op.input].rows);
  const auto write_run = [&](std::size_t first_row, std::size_t run) {
    const auto of_run = [&](const SharedRange& all) {
      return all ? all->from(all->size / rows * first_row) : Range();
    };
    call.rows = count(run);
    for (std::size_t first = 0; first < weight.rows; first += part_rows) {
      const std::size_t corner = (first_row * weight.rows + first) * sizeof(float);
      call.outputs = count(std::min(part_rows, weight.rows - first));
      const auto groups = share_out(x.form, call, shared_.device, kernel);
      commands_.add(Dispatch{
          .kernel = kernel,
          .call = words_of(call),
          .bindings = {on_device_.part(weight, first), of_run(x.codes ? x.codes : x.floats),
                       of_run(x.scales), on_device_.vector(op.bias).from(first * sizeof(float)),
                       addend.from(corner), result.from(corner)},
          .outputs = 5,
          .groups = groups});
    }
  };
  // The head's result belongs to one submission.
  if (node().is<ops::Logits>()) return write_run(0, rows);
  in_runs(rows, weight.rows * weight.columns, write_run);
}

// If it is only to be added to an earlier value, it makes that sum instead.
Value Pass::lower(const ops::Linear& op) {
  const std::optional<NodeId> sum = graph_.only_reader<ops::Add>(id_);
  const NodeId other = sum ? std::ranges::min(graph_.nodes[*sum].inputs) : id_;
  const Range addend = other < id_ ? live(stored(values_[other])) : Range();
  // Before the result is given room, so that the two dispatches never clash over it.
  prepare(values_[op.input], weights_.tensors[op.weight]);
  Value result = fresh(values_[op.input].rows, node().columns);
  multiply(op, addend, live(result));
  if (other < id_) values_[*sum] = result;
  return result;
}

Value Pass::lower(const ops::Logits& head) {
  const ops::Linear& op = head.linear;
  const Tensor& weight = weights_.tensors[op.weight];
  const std::size_t width = padded_width(weight.columns);
  fetched_.resize(std::max(fetched_.size(), HostRows::fetched_bytes(weight)));
  keep_only_wanted_rows();
  while (first_row_ < rows_.size()) {
    end_row_ = std::min(first_row_ + kHeadRows, rows_.size());
    const std::size_t logit_floats = (end_row_ - first_row_) * node().columns;
    const std::size_t input_floats =
        weight.residual == nullptr ? 0 : (end_row_ - first_row_) * width;
    // The logits come after any transformed inputs.
    const auto take = [=, this, &head, &weight, first = first_row_,
                       end = end_row_](const std::uint8_t* bytes) {
      const auto* floats = reinterpret_cast<const float*>(bytes);
      for (std::size_t row = first; row < end; ++row) {
        finish_logits(head, rows_[row], floats + input_floats + (row - first) * weight.rows,
                      floats + (row - first) * width);
      }
    };
    const Range out = commands_.output((input_floats + logit_floats) * sizeof(float), take);
    multiply(op, {}, out.from(input_floats * sizeof(float)));
    if (input_floats > 0)
      commands_.add(
          Copy{*values_[op.input].prepared->floats, out.part(0, input_floats * sizeof(float))});
    first_row_ = end_row_;
    if (first_row_ < rows_.size()) commands_.end_submission();
  }
  return {};
}

void Pass::finish_logits(const ops::Logits& op, Row row, const float* made, const float* input) {
  const Tensor& weight = weights_.tensors[op.linear.weight];
  const Step& step = *row.step;
  const std::size_t unwanted = step.rows() - step.output.rows;
  if (row.index < unwanted) return;
  const std::span logits(step.output.values + (row.index - unwanted) * weight.rows, weight.rows);
  std::copy_n(made, logits.size(), logits.begin());
  if (weight.residual != nullptr) {
    std::vector<float> scratch(padded_width(weight.columns));
    host_rows().refine(weight, input, scratch.data(), logits);
  }
  if (op.soft_cap > 0) host_rows().soft_cap(logits, op.soft_cap);
}

}  // namespace sedum::vulkan
