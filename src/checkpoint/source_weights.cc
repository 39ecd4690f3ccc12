#include "checkpoint/source_weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/portable_math.h"
#include "graph/encoder_functions.h"
#include "quant/decode.h"

namespace sedum {
namespace {

constexpr float kBatchNormEpsilon = 1e-5F;
constexpr float kNoBound = 1e20F;

// Rows and columns of the checkpoint's tensor.
std::pair<std::size_t, std::size_t> origin_shape(const WeightSpec& spec) {
  const RowPart& part = spec.origin.part;
  if (spec.origin.change == Origin::Change::kTransposed) return {spec.columns, spec.rows};
  if (spec.origin.change == Origin::Change::kOfDistances) return {spec.columns, spec.columns};
  if (spec.is_vector()) return {spec.rows, spec.columns / part.size * part.period};
  return {spec.rows / part.size * part.period, spec.columns};
}

Status check_shape(const std::string& name, const Tensor& found, std::size_t rows,
                   std::size_t columns) {
  if (found.rows == rows && found.columns == columns) return {};
  return fail(ErrorKind::kCorrupt, "tensor `{}` is {} x {}, but the model's config needs {} x {}",
              name, found.rows, found.columns, rows, columns);
}

}  // namespace

Result<std::unique_ptr<SourceWeight>> SourceWeight::stack_experts(const WeightSpec& spec,
                                                                  const Checkpoint& checkpoint,
                                                                  SourceAccess access) {
  const std::size_t count = spec.origin.experts;
  SEDUM_ASSIGN(std::vector<StoredTensor> experts, checkpoint.find_experts(spec.origin.name, count));
  for (const StoredTensor& expert : experts) {
    SEDUM_TRY(check_shape(spec.origin.name, expert.tensor, spec.rows / count, spec.columns));
    if (expert.tensor.encoding == experts[0].tensor.encoding) continue;
    return fail(ErrorKind::kUnsupported, "the experts of `{}` differ in type", spec.origin.name);
  }
  std::unique_ptr<SourceWeight> weight(new SourceWeight(spec, experts[0], access));
  weight->experts_ = std::move(experts);
  return weight;
}

Result<std::unique_ptr<SourceWeight>> SourceWeight::make(const WeightSpec& spec,
                                                         const Checkpoint& checkpoint,
                                                         const Adapter* adapter,
                                                         SourceAccess access) {
  if (spec.origin.experts > 0) return stack_experts(spec, checkpoint, access);
  const std::string& name = spec.origin.name;
  const auto [rows, columns] = origin_shape(spec);
  SEDUM_ASSIGN(StoredTensor stored, checkpoint.find(name, spec.is_vector() ? columns : rows));
  // Tied embeddings are also the LM head, so an adapter cannot replace only one of the two.
  if (adapter != nullptr && !(spec.gathered && spec.multiplied)) {
    SEDUM_ASSIGN(const std::optional<StoredTensor> replacement, adapter->replacement(name));
    if (replacement) stored = *replacement;
  }
  if (spec.origin.change == Origin::Change::kFlattened) {
    stored.tensor.columns *= std::exchange(stored.tensor.rows, 1);
  }
  SEDUM_TRY(check_shape(name, stored.tensor, rows, columns));

  std::unique_ptr<SourceWeight> weight(new SourceWeight(spec, std::move(stored), access));
  if (weight->is_held()) weight->read_whole();
  if (adapter != nullptr && spec.multiplied && !weight->is_held()) {
    SEDUM_ASSIGN(weight->update_, adapter->update(name, weight->stored_.tensor));
    if (weight->update_) weight->floats_ = weight->decode_all(weight->update_->down);
  }
  return weight;
}

std::size_t SourceWeight::stored_index(std::size_t output) const {
  const std::size_t place = spec_.origin.part.source_row(output);
  return stored_.stored_index ? stored_.stored_index(place) : place;
}

std::pair<const StoredTensor&, std::size_t> SourceWeight::place_of(std::size_t row) const {
  if (experts_.empty()) return {stored_, stored_index(row)};
  return {experts_[row / stored_.tensor.rows], row % stored_.tensor.rows};
}

const std::uint8_t* SourceWeight::fetch(const StoredTensor& from, std::size_t row,
                                        std::vector<std::uint8_t>& scratch) const {
  const std::size_t size = unit_bytes(from.tensor.encoding, from.tensor.columns);
  const Bytes bytes(from.tensor.data + row * size, size);
  if (access_ == SourceAccess::kMapped || from.file == nullptr) return bytes.data();
  scratch.resize(size);
  if (!from.file->read(bytes, scratch.data())) {
    std::ranges::fill(scratch, 0);
    has_failed_ = true;
  }
  return scratch.data();
}

void SourceWeight::decode(const StoredTensor& from, std::size_t row, float* out) const {
  std::vector<std::uint8_t> scratch;
  decode_row({from.tensor.encoding, 1, from.tensor.columns, fetch(from, row, scratch)}, 0, out);
}

std::vector<float> SourceWeight::decode_all(const StoredTensor& from) const {
  std::vector<float> values(from.tensor.rows * from.tensor.columns);
  for (std::size_t row = 0; row < from.tensor.rows; ++row)
    decode(from, row, &values[row * from.tensor.columns]);
  return values;
}

Status SourceWeight::status() const {
  if (!has_failed_) return {};
  return fail(ErrorKind::kIo, "the file that holds `{}` can no longer be read", spec_.origin.name);
}

void SourceWeight::apply_to_distances() {
  const std::size_t width = spec_.columns;
  const std::size_t count = spec_.rows;
  std::vector<float> sinusoids;  // [column][distance]
  for (const float frequency : distance_frequencies(width)) {
    for (const auto wave : {portable::sin, portable::cos}) {
      for (std::size_t row = 0; row < count; ++row) {
        const float distance =
            static_cast<float>(spec_.origin.greatest_distance) - static_cast<float>(row);
        sinusoids.push_back(wave(distance * frequency));
      }
    }
  }
  floats_.resize(count * width);
  std::vector<float> weights(width);
  for (std::size_t output = 0; output < width; ++output) {
    decode(stored_, output, weights.data());
    std::vector<float> sums(count);
    for (std::size_t column = 0; column < width; ++column) {
      for (std::size_t row = 0; row < count; ++row)
        sums[row] += weights[column] * sinusoids[column * count + row];
    }
    for (std::size_t row = 0; row < count; ++row) floats_[row * width + output] = sums[row];
  }
}

void SourceWeight::read_whole() {
  if (spec_.origin.change == Origin::Change::kOfDistances) return apply_to_distances();
  const std::vector<float> values = decode_all(stored_);
  const Origin::Change change = spec_.origin.change;
  floats_.resize(spec_.rows * spec_.columns);
  for (std::size_t index = 0; index < floats_.size(); ++index) {
    float& value = floats_[index];
    value = change == Origin::Change::kTransposed
                ? values[index % spec_.columns * spec_.rows + index / spec_.columns]
                : values[stored_index(index)];
    if (change == Origin::Change::kPlusOne && !stored_.changed) value += 1;
    if (change == Origin::Change::kNegativeExp && !stored_.changed) value = -portable::exp(value);
    if (change == Origin::Change::kSoftplus && !stored_.changed) value = portable::softplus(value);
    if (change == Origin::Change::kFinite) value = std::clamp(value, -kNoBound, kNoBound);
    if (change == Origin::Change::kNegated) value = -value;
    if (change == Origin::Change::kInverseDeviation)
      value = 1 / std::sqrt(value + kBatchNormEpsilon);
  }
}

Encoding SourceWeight::stored_encoding() const {
  return is_held() || update_ ? Encoding::kComputed : stored_.tensor.encoding;
}

const std::uint8_t* SourceWeight::stored_row(std::size_t row,
                                             std::vector<std::uint8_t>& scratch) const {
  const auto [tensor, index] = place_of(row);
  return fetch(tensor, index, scratch);
}

Tensor SourceWeight::tensor() const {
  if (is_held()) {
    return {Encoding::kF32, spec_.rows, spec_.columns, bytes_of(std::span(floats_)).data()};
  }
  const bool in_order = experts_.empty() && !stored_.stored_index &&
                        stored_index(spec_.rows - 1) - stored_index(0) + 1 == spec_.rows;
  if (in_order && !update_ && access_ == SourceAccess::kMapped) {
    const Encoding encoding = stored_.tensor.encoding;
    return {encoding, spec_.rows, spec_.columns,
            stored_.tensor.data + stored_index(0) * unit_bytes(encoding, spec_.columns)};
  }
  return {.encoding = Encoding::kComputed,
          .rows = spec_.rows,
          .columns = spec_.columns,
          .computed = this};
}

void SourceWeight::write_row(std::size_t row, float* out) const {
  const std::size_t columns = spec_.columns;
  if (is_held()) return decode_row(tensor(), row, out);
  const auto [from, stored_row] = place_of(row);
  decode(from, stored_row, out);
  if (!update_) return;
  std::vector<float> mixture(update_->up.tensor.columns);
  decode(update_->up, stored_row, mixture.data());
  for (std::size_t index = 0; index < mixture.size(); ++index) {
    const float factor = mixture[index] * update_->scale;
    const float* direction = &floats_[index * columns];
    for (std::size_t column = 0; column < columns; ++column)
      out[column] += factor * direction[column];
  }
}

Result<SourceWeights> SourceWeights::make(const ModelSpec& model_spec, const Checkpoint& checkpoint,
                                          const Adapter* adapter, SourceAccess access) {
  SourceWeights weights;
  for (const WeightSpec& spec : model_spec.weights) {
    SEDUM_ASSIGN(weights.weights_[spec.name],
                 SourceWeight::make(spec, checkpoint, adapter, access));
  }
  SEDUM_TRY(checkpoint.check_all_used(model_spec));
  if (adapter != nullptr) SEDUM_TRY(adapter->check_all_used(model_spec, Adapter::Use::kMerged));
  return weights;
}

Status SourceWeights::status() const {
  for (const auto& [name, weight] : weights_) SEDUM_TRY(weight->status());
  return {};
}

}  // namespace sedum
