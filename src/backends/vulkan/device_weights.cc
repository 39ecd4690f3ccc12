#include "backends/vulkan/device_weights.h"

#include "backends/host_rows.h"

namespace sedum::vulkan {
namespace {

constexpr std::size_t kMostPartRows = 1 << 17;  // So that workgroups number under 65,536.
constexpr std::size_t kMostSpanBytes = 256 << 20;
constexpr std::size_t kWidestGap = 16 << 10;
constexpr std::size_t kStagingBytes = 16 << 20;
constexpr std::size_t kLoadBytes = 16;  // The widest that a shader makes.
constexpr std::size_t kLeastPage = 4096;

std::uintptr_t address_of(const std::uint8_t* byte) {
  return reinterpret_cast<std::uintptr_t>(byte);
}
const std::uint8_t* end_of(Bytes part) { return part.data() + part.size(); }

}  // namespace

std::size_t DeviceWeights::part_rows(const Tensor& matrix) const {
  const std::size_t most_bytes = std::min<std::size_t>(
      device_.limits().maxStorageBufferRange - kRangeAlignment, kMostSpanBytes);
  const std::size_t panels =
      most_bytes / encoded_bytes(matrix.encoding, kPanelOutputs, matrix.columns);
  return std::clamp<std::size_t>(panels * kPanelOutputs, kPanelOutputs, kMostPartRows);
}

Bytes DeviceWeights::bytes_of_part(const Tensor& matrix, std::size_t first_row) const {
  const std::size_t rows = std::min(part_rows(matrix), matrix.rows - first_row);
  return {matrix.data + encoded_bytes(matrix.encoding, first_row, matrix.columns),
          encoded_bytes(matrix.encoding, rows, matrix.columns)};
}

Range DeviceWeights::floats(const float* values, std::size_t size) const {
  return values == nullptr ? Range() : find(bytes_of(std::span(values, size)));
}

Range DeviceWeights::vector(std::optional<WeightId> id) const {
  if (!id) return {};
  const Tensor& tensor = context_.weights.tensors[*id];
  return floats(tensor.floats(), tensor.rows * tensor.columns);
}

Range DeviceWeights::find(Bytes part) const {
  const auto start_of = [](const Span& span) { return span.bytes.data(); };
  const Span& span = *std::prev(std::ranges::upper_bound(spans_, part.data(), {}, start_of));
  return {&span.buffer, span.lead + (part.data() - span.bytes.data()),
          round_up(part.size(), sizeof(Count))};
}

// Tables that are only gathered from, and a head's residual, stay with the host.
std::vector<Bytes> DeviceWeights::needed_parts(std::span<const Status> support) const {
  const ModelGraphs& model = context_.model;
  std::vector<Bytes> parts;
  const auto add_floats = [&](const float* values, std::size_t size) {
    if (values != nullptr) parts.push_back(bytes_of(std::span(values, size)));
  };
  for (WeightId id = 0; id < model.weights.size(); ++id) {
    if (model.weights[id].only_drafts || !support[model.weights[id].graph].ok()) continue;
    const Tensor& tensor = context_.weights.tensors[id];
    if (model.weights[id].is_vector()) add_floats(tensor.floats(), tensor.rows * tensor.columns);
    if (!model.weights[id].multiplied) continue;
    add_floats(tensor.smoothing, padded_width(tensor.columns));
    for (std::size_t row = 0; row < tensor.rows; row += part_rows(tensor))
      parts.push_back(bytes_of_part(tensor, row));
  }
  for (std::size_t index = 0; index < model.kv_caches.size(); ++index) {
    const KvCacheSpec& cache = model.kv_caches[index];
    add_floats(context_.weights.kv_caches[index].key_smoothing, 2 * cache.heads * cache.head_dim);
  }
  std::ranges::sort(parts, {}, [](Bytes part) { return part.data(); });
  return parts;
}

Status DeviceWeights::load(Queue& queue, std::span<const Status> support) {
  for (const Bytes part : needed_parts(support)) {
    Bytes* last = spans_.empty() ? nullptr : &spans_.back().bytes;
    // A part that overlaps the last span must join it, or find() could not tell where it is.
    const bool joins =
        last != nullptr && (part.data() < end_of(*last) ||
                            (address_of(part.data()) <= address_of(end_of(*last)) + kWidestGap &&
                             last->size() + part.size() <= kMostSpanBytes));
    if (joins) {
      *last = {last->data(), std::max(end_of(*last), end_of(part))};
    } else {
      spans_.emplace_back(part, device_);
    }
  }
  Buffer staging(device_, Use::kReads);
  for (Span& span : spans_) {
    if (!import(span)) SEDUM_TRY(copy(span, staging, queue));
  }
  return {};
}

// A model that lies inside another file may be aligned too little for the shaders.
bool DeviceWeights::import(Span& span) const {
  const std::size_t unit = device_.import_alignment;
  const std::uintptr_t start = address_of(span.bytes.data());
  if (unit == 0 || start % kLoadBytes != 0) return false;
  const std::size_t lead = start % unit;
  const Bytes pages(span.bytes.data() - lead, round_up(lead + span.bytes.size(), unit));
  const Bytes file = context_.file.bytes();
  const bool is_mapped =
      start - lead >= address_of(file.data()) / kLeastPage * kLeastPage &&
      address_of(end_of(pages)) <= round_up(address_of(end_of(file)), kLeastPage);
  if (!is_mapped || !span.buffer.import(pages).ok()) return false;
  span.lead = lead;
  return true;
}

// It goes to the file itself, so that the mapping's pages are not brought in as well.
Status DeviceWeights::copy(Span& span, Buffer& staging, Queue& queue) {
  const std::size_t size = span.bytes.size();
  SEDUM_TRY(span.buffer.reserve(round_up(size, kLoadBytes)));
  SEDUM_TRY(staging.reserve(std::min(size, kStagingBytes)));
  for (std::size_t done = 0; done < size; done += kStagingBytes) {
    const Bytes piece = span.bytes.subspan(done, std::min(kStagingBytes, size - done));
    if (!context_.file.read(piece, staging.data())) return weights_unreadable();
    SEDUM_TRY(queue.run(Copy{{&staging, 0, piece.size()}, {&span.buffer, done, piece.size()}}));
  }
  copied_bytes_ += size;
  return {};
}

}  // namespace sedum::vulkan
