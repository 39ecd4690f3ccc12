#include "convert/adapter_encoding.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/workspace.h"
#include "base/checksum.h"
#include "convert/keep.h"
#include "convert/smoothing.h"
#include "platform/reservation.h"
#include "quant/decode.h"
#include "quant/half.h"

namespace sedum {
namespace {

// GGUF files keep the value heads of Qwen3.5's recurrent layers in an order of their own.
bool has_reordered_heads(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    const auto* rule = node.as<ops::DeltaRule>();
    return rule != nullptr && rule->heads.interleaved &&
           rule->heads.key_heads != rule->heads.value_heads;
  });
}

Result<std::map<WeightId, LoraUpdate>> find_updates(const Adapter& adapter, const ModelSpec& spec) {
  std::map<WeightId, LoraUpdate> updates;
  for (const Node& node : spec.decoder()->nodes) {
    if (node.matmul() == nullptr) continue;
    const WeightSpec& weight = spec.weights[node.matmul()->weight];
    const RowPart& part = weight.origin.part;
    const Tensor whole{.rows = weight.rows / part.size * part.period, .columns = weight.columns};
    SEDUM_ASSIGN(const std::optional<LoraUpdate> update, adapter.update(weight.origin.name, whole));
    if (!update) continue;
    if (update->down.tensor.rows > padded_width(weight.columns)) {
      return fail(ErrorKind::kUnsupported, "the adapter's rank for `{}` is more than its {} inputs",
                  weight.name, weight.columns);
    }
    if (weight.name.find(".linear_attn.") != std::string::npos &&
        has_reordered_heads(*spec.decoder())) {
      return fail(ErrorKind::kUnsupported,
                  "GGUF has reordered the heads that the adapter changes; convert the checkpoint "
                  "that it was trained on");
    }
    updates.emplace(node.matmul()->weight, *update);
  }
  SEDUM_TRY(adapter.check_all_used(spec, Adapter::Use::kAtRunTime));
  return updates;
}

// Gives each tensor its encoding and its place. It only measures if `memory` has no arena.
void lay_out(const std::map<WeightId, LoraUpdate>& sources, const Weights& base, Carver& memory,
             AdapterWeights& adapter) {
  for (const auto& [id, source] : sources) {
    const Tensor& weight = base.tensors[id];
    const std::size_t rank = source.down.tensor.rows;
    LowRankUpdate update{.down = {.rows = rank, .columns = weight.columns},
                         .up = {.rows = weight.rows, .columns = rank}};
    const ActivationFormat format = activation_format(weight.encoding);
    if (format != ActivationFormat::kFloats) {
      const bool is_rotated = format == ActivationFormat::kInt8PerRow;
      // An update is much smaller than its layer, so at the same width its rounding adds little.
      const Encoding own =
          weight.encoding == Encoding::kInt3Tiles ? Encoding::kInt4Tiles : weight.encoding;
      update.down.encoding = is_rotated ? own : tiles_encoding(q8_0_type());
      update.down.hadamard_block = weight.hadamard_block;
      update.down.smoothing = weight.smoothing;
      update.up.encoding = is_rotated ? own : Encoding::kInt8Tiles;
      update.up.hadamard_block = hadamard_block_for(padded_width(rank));
      update.up.smoothing = memory.take<float>(padded_width(rank));
    }
    for (Tensor* tensor : {&update.down, &update.up})
      tensor->data = memory.take<std::uint8_t>(tensor->bytes());
    adapter.updates[id] = update;
  }
}

Result<std::vector<float>> read_rows(const StoredTensor& stored, const RowPart& part,
                                     std::size_t rows, float scale) {
  Tensor tensor = stored.tensor;
  std::vector<std::uint8_t> bytes(tensor.bytes());
  if (!stored.file->read({tensor.data, bytes.size()}, bytes.data()))
    return fail(ErrorKind::kIo, "the adapter's file can no longer be read");
  tensor.data = bytes.data();
  std::vector<float> values(rows * tensor.columns);
  for (std::size_t row = 0; row < rows; ++row)
    decode_row(tensor, part.source_row(row), &values[row * tensor.columns]);
  for (float& value : values) value *= scale;
  if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return values;
  return fail(ErrorKind::kCorrupt, "the adapter is damaged: it holds a NaN or an infinity");
}

void round_to_q8_0(std::span<const float> row, std::size_t lane, std::uint8_t* tile) {
  const BlockLayout& layout = q8_0_type().layout;
  Block block;
  for (; !row.empty(); row = row.subspan(kGroupSize), tile += places_of(layout).end) {
    const auto [least, greatest] = std::ranges::minmax(row.first(kGroupSize));
    block.scale = to_f16(std::max(-least, greatest) / 127);
    const float step = std::max(from_f16(block.scale), 1e-30F);
    for (std::size_t index = 0; index < kGroupSize; ++index) {
      block.codes[index] =
          static_cast<std::uint8_t>(std::lrint(std::clamp(row[index] / step, -127.0F, 127.0F)));
    }
    store_in_tile(layout, block, lane, tile);
  }
}

// The tensor's bytes are in the adapter's own memory, which is still being filled.
Status store(std::span<const float> values, const Tensor& tensor, const Quantiser& quantiser) {
  auto* out = const_cast<std::uint8_t*>(tensor.data);
  const auto sink = [&](Bytes piece) {
    out = std::ranges::copy(piece, out).out;
    return Status();
  };
  if (tensor.encoding == Encoding::kF32) return sink(bytes_of(values));
  if (uses_hadamard(tensor.encoding)) {
    return quantiser.encode({Encoding::kF32, tensor.rows, tensor.columns, bytes_of(values).data()},
                            {tensor.encoding, {tensor.smoothing, padded_width(tensor.columns)}, {}},
                            sink);
  }
  return write_by_rows(
      tensor, tensor.encoding, quantiser.pool, sink, [&](std::size_t row, std::uint8_t* tile) {
        round_to_q8_0(values.subspan(row * tensor.columns, tensor.columns), row % kTileRows, tile);
      });
}

// No text is run, so the size of each row of `down` stands for that of what it gives.
void set_smoothing(const LowRankUpdate& update, std::span<const float> down,
                   std::span<const float> up, const Kernels& kernels) {
  const std::size_t rank = update.down.rows;
  std::vector<double> input_squares(rank);
  for (std::size_t row = 0; row < rank; ++row)
    input_squares[row] = kernels.sum_squares(&down[row * update.down.columns], update.down.columns);
  const std::vector<double> weight_squares =
      column_mean_squares({up.data(), update.up.rows, rank, rank});
  std::ranges::copy(smoothing_scales(input_squares, weight_squares, padded_width(rank)),
                    const_cast<float*>(update.up.smoothing));
}

}  // namespace

Result<EncodedAdapter> encode_adapter(const Adapter& adapter, const ModelSpec& spec,
                                      const Weights& base, std::size_t rows,
                                      const Quantiser& quantiser) {
  SEDUM_ASSIGN(const auto sources, find_updates(adapter, spec));
  EncodedAdapter encoded;
  AdapterWeights& weights = encoded.weights;
  weights.updates.resize(spec.weights.size());
  Carver measurer;
  lay_out(sources, base, measurer, weights);
  const std::size_t scratch_bytes = adapter_scratch_bytes(*spec.decoder(), weights, rows);
  measurer.take<std::uint8_t>(scratch_bytes);

  // One layer is held at a time, as it was read and as floats.
  std::uint64_t working_bytes = 0;
  for (const auto& [id, source] : sources) {
    working_bytes = std::max<std::uint64_t>(
        working_bytes, 3 * (source.down.tensor.bytes() + source.up.tensor.bytes()) +
                           quantiser.working_bytes(kTileRows, source.down.tensor.columns));
  }
  SEDUM_ASSIGN(Reservation room, Reservation::of(working_bytes + measurer.used()));
  SEDUM_ASSIGN(encoded.memory, Mapping::committed(measurer.used()));
  room.shrink_to(saturated_size(working_bytes));
  Carver memory(encoded.memory.data());
  lay_out(sources, base, memory, weights);
  weights.scratch = memory.take<std::uint8_t>(scratch_bytes);

  RunningChecksum identity;
  for (const auto& [id, source] : sources) {
    const LowRankUpdate& update = *weights.updates[id];
    SEDUM_ASSIGN(const std::vector<float> down, read_rows(source.down, {}, update.down.rows, 1));
    SEDUM_ASSIGN(const std::vector<float> up,
                 read_rows(source.up, spec.weights[id].origin.part, update.up.rows, source.scale));
    if (update.up.smoothing != nullptr) set_smoothing(update, down, up, quantiser.kernels);
    SEDUM_TRY(store(down, update.down, quantiser));
    SEDUM_TRY(store(up, update.up, quantiser));
    for (const Bytes part :
         {bytes_of(spec.weights[id].name), bytes_of(std::span(down)), bytes_of(std::span(up))})
      identity.add(part);
  }
  encoded.identity = identity.value();
  return encoded;
}

}  // namespace sedum
