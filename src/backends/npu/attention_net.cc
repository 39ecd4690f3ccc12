#include "backends/npu/attention_net.h"

#include <bit>

#include "backends/npu/schedule.h"

namespace sedum::npu {
namespace {

// 128, 256, 512, 768, 1024, 1536, 2048, 3072 and so on.
std::size_t bucket_for(std::size_t keys) {
  const std::size_t power = std::bit_ceil(std::max(keys, kBlockRows));
  return power > 4 * kBlockRows && keys <= power / 4 * 3 ? power / 4 * 3 : power;
}

Wire batched_product(Wire left, Wire right) {
  Shape shape = left.shape();
  shape.back() = right.columns();
  return left.net->apply("MatMul", {left, right}, std::move(shape));
}

Wire scores_of(Wire queries, Wire keys) {
  return batched_product(queries, transposed(keys, {0, 2, 1}));
}

// Each query meets the distances from one place earlier than the last did. So reading the scores
// as rows that are one shorter lines them up by key.
Wire lined_up(Wire scores, std::size_t keys) {
  const std::size_t heads = scores.shape()[0];
  const std::size_t width = scores.columns();
  const Wire flat = reshaped(scores, {heads, kBlockRows * width});
  const Wire shifted = sliced(flat, 1, kBlockRows - 1, kBlockRows * (width - 1));
  return sliced(reshaped(shifted, {heads, kBlockRows, width - 1}), 2, 0, keys);
}

}  // namespace

AttentionShape AttentionShape::of(const ModelGraphs& model, const Node& node, std::size_t keys) {
  constexpr std::size_t kMostScores = 1 << 21;  // At once, unless one key head has more.
  const ops::Attention& op = *node.as<ops::Attention>();
  const std::size_t all = model.kv_caches[op.cache].heads;
  AttentionShape shape{.heads = all,
                       .sharing = node.columns / op.head_dim / all,
                       .head_dim = op.head_dim,
                       .keys = bucket_for(keys),
                       .is_biased = op.distance_bias.has_value(),
                       .is_relative = op.relative.has_value()};
  const std::size_t most = kMostScores / (shape.sharing * kBlockRows * shape.keys);
  while (shape.heads > 1 && (shape.heads > most || all % shape.heads != 0)) --shape.heads;
  return shape;
}

void lower(const AttentionShape& shape, Net& net) {
  const Wire queries = net.input({shape.heads, shape.sharing * kBlockRows, shape.head_dim});
  const Wire keys = net.input({shape.heads, shape.keys, shape.head_dim});
  const Wire values = net.input(keys.shape());
  const Wire mask = net.input({shape.is_biased ? shape.heads : 1, kBlockRows, shape.keys});
  const Wire by_key_head = scores_of(queries, keys);
  Wire scores = reshaped(by_key_head, {shape.heads * shape.sharing, kBlockRows, shape.keys});
  if (shape.is_relative) {
    const Wire distance_queries = net.input(queries.shape());
    const Wire distance_keys = net.input({shape.heads, kBlockRows + shape.keys, shape.head_dim});
    scores = scores + lined_up(scores_of(distance_queries, distance_keys), shape.keys);
  }
  const Wire weights = mapped("Softmax", scores + mask);
  const Wire mixed = batched_product(reshaped(weights, by_key_head.shape()), values);
  const Wire by_head = reshaped(mixed, {shape.heads * shape.sharing, kBlockRows, shape.head_dim});
  net.output(transposed(by_head, {1, 0, 2}));
}

}  // namespace sedum::npu
