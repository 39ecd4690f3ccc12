// Attention: keys and values join their cache, and then queries are taken through it.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

constexpr std::size_t kQuadBytes = 4 * sizeof(float);
// With no more rows than this, there are too few heads to fill a GPU, so each block of keys gets a
// workgroup of its own.
constexpr std::size_t kMostSplitRows = 24;
constexpr std::size_t kMostSplitBytes = 32 << 20;

// For each lane of a workgroup. More of them read the cache less often, but must fit in its
// registers, and in the 16 KiB of shared memory that every device has.
Count own_queries(std::size_t run_queries, std::size_t quads) {
  return run_queries > 2 * kQueryLanes && quads <= 32 ? 4
         : run_queries > kQueryLanes && quads <= 64   ? 2
                                                      : 1;
}

}  // namespace

void Pass::write_heads(const Value& value, const Heads& heads, Range result) {
  const std::size_t all = value.columns / heads.cache.head_dim;
  const std::size_t pairs =
      value.rope == nullptr ? 0 : model_.rope_tables[value.rope->table].pairs();
  const HeadsCall call{.cache = heads.cache,
                       .source_stride = count(value.stride),
                       .is_normed = value.norm != nullptr,
                       .epsilon = value.norm == nullptr ? 0 : value.norm->epsilon,
                       .pairs = count(pairs),
                       .are_keys = heads.are_keys,
                       .result_stride = count(all * heads.result_floats),
                       .result_head_floats = count(heads.result_floats)};
  commands_.add(Dispatch{
      .kernel = heads.kernel,
      .call = words_of(call),
      .bindings = {live_places(), *tables_, live(value), on_device_.vector(value.weight),
                   pairs == 0 ? Range() : live(angles(value.rope->table)), heads.factors, result},
      .outputs = 6,
      .groups = {all, live_rows(value.rows), 1}});
}

void Pass::apply_rope(const Value& value, Range result) {
  const std::size_t head_dim = value.rope->head_dim;
  write_heads(value,
              {.cache = {.sharing = 1, .head_dim = count(head_dim)},
               .kernel = {Shader::kHeads, {4, count(divide_up(head_dim, 4))}},
               .result_floats = head_dim},
              result);
}

CacheCall Pass::cache_call(std::size_t cache) const {
  const KvCacheSpec& spec = model_.kv_caches[cache];
  const CacheLayer& layer = shared_.states.layer(cache);
  const int in_scratch = spec.is_bidirectional ? kMaskSequence : kMaskCausalSequence;
  const int in_state = spec.is_bidirectional ? kMaskEncoder : kMaskCausal;
  return {.mask = count(layer.chain ? in_state : in_scratch),
          .chain = count(layer.chain.value_or(0)),
          .window = count(spec.window),
          .heads = count(spec.heads),
          .sharing = count(node().columns / spec.head_dim / spec.heads),
          .head_dim = count(spec.head_dim),
          .hadamard_block = count(layer.uses_hadamard ? hadamard_block_for(spec.head_dim) : 0)};
}

Value Pass::use_kv_cache(const KvCacheUse& use) {
  const CacheLayer& layer = shared_.states.layer(use.cache);
  const CacheCall cache = cache_call(use.cache);
  const auto heads_of = [&](NodeId input) -> const Value& {
    Value& value = values_[input];
    return value.suits_heads(cache.head_dim) ? value : stored(value);
  };
  const auto factors = [&](const float* KvCacheFormat::* which) {
    const float* floats =
        cache.hadamard_block == 0 ? nullptr : weights_.kv_caches[use.cache].*which;
    return on_device_.floats(floats, cache.heads * cache.head_dim);
  };

  const std::size_t transient_bytes = divide_up(rows_.size(), kBlockKeys) * layer.slot_bytes;
  const SharedRange transient = layer.chain ? nullptr : commands_.scratch(2 * transient_bytes);
  const Range keys = transient ? transient->part(0, transient_bytes) : shared_.states.keys(layer);
  const Range values = transient ? transient->from(transient_bytes) : shared_.states.values(layer);
  if (use.added) {
    Heads joining{.cache = cache, .kernel = {Shader::kHeads, {layer.quad_words, layer.quads, 1}}};
    joining.cache.sharing = 1;
    write_heads(heads_of(use.added->values), joining, values);
    joining.factors = factors(&KvCacheFormat::key_smoothing);
    joining.are_keys = true;
    write_heads(heads_of(use.added->keys), joining, keys);
  }
  if (id_ == graph_.last_state_writer) keep_only_wanted_rows();
  if (use.attention == nullptr || first_row_ == rows_.size()) return {};

  const Value& asked = heads_of(use.attention->queries);
  const SharedRange queries = commands_.scratch(live_rows(rows_.size()) * node().columns /
                                                cache.head_dim * layer.quads * kQuadBytes);
  write_heads(asked,
              {.cache = cache,
               .kernel = {Shader::kHeads, {4, layer.quads}},
               .factors = factors(&KvCacheFormat::query_smoothing),
               .result_floats = 4 * layer.quads},
              *queries);
  return attend(*use.attention, *queries, keys, values);
}

// The most that the rows of any one sequence see between them.
std::size_t Pass::visible_blocks(std::size_t cache) const {
  const KvCacheSpec& spec = model_.kv_caches[cache];
  if (!shared_.states.layer(cache).chain) {
    const Place& longest = std::ranges::max(places_, {}, &Place::position);
    return divide_up(longest.position + 1, kBlockKeys);
  }
  std::size_t most = 0;
  for (const Place& place : std::span(places_).subspan(first_row_)) {
    const std::size_t start = places_[std::max<std::size_t>(place.first_row, first_row_)].position;
    const std::size_t end = spec.is_bidirectional ? place.encoder_rows : place.visible_end;
    most = std::max(most, divide_up(end, kBlockKeys) - spec.first_visible(start) / kBlockKeys);
  }
  return most;
}

Value Pass::attend(const ops::Attention& op, Range queries, Range keys, Range values) {
  const CacheLayer& layer = shared_.states.layer(op.cache);
  const std::size_t all_rows = live_rows(rows_.size());
  const std::size_t heads = node().columns / op.head_dim;
  const std::size_t blocks = visible_blocks(op.cache);
  const std::size_t part_bytes = heads * (layer.quads + 1) * kQuadBytes;  // For each row.
  const bool splits = layer.chain && all_rows <= kMostSplitRows &&
                      all_rows * blocks * part_bytes <= kMostSplitBytes;
  AttentionCall call{.cache = cache_call(op.cache),
                     .splits = count(splits ? blocks : 1),
                     .scale = op.scale,
                     .stride = count(node().columns)};
  const int bias = op.relative ? kRelativeBias : op.distance_bias ? kBucketBias : kNoBias;
  const Range distance_queries =
      op.relative ? live(stored(values_[op.relative->queries])) : Range();
  const Range distance_keys = op.relative ? live(stored(values_[op.relative->keys])) : Range();
  Value result = fresh(rows_.size(), node().columns);

  in_runs(all_rows, 2 * node().columns * blocks * kBlockKeys,
          [&](std::size_t first, std::size_t rows) {
            const std::size_t start = first * node().columns * sizeof(float);
            const std::size_t sequences =
                steps_.size() > 1 ? rows : 1;  // In a batch, each row counts as one.
            call.run_queries = count(rows / sequences * call.cache.sharing);
            const Count own = own_queries(call.run_queries, layer.quads);
            const SharedRange parts = commands_.scratch(rows * call.splits * part_bytes);
            commands_.add(Dispatch{
                .kernel = {Shader::kAttention, {layer.quad_words, layer.quads, own, count(bias)}},
                .call = words_of(call),
                .bindings = {live_places().from(first * sizeof(Place)), *tables_,
                             queries.from(queries.size / all_rows * first), keys, values,
                             op.distance_bias ? on_device_.vector(op.distance_bias)
                                              : distance_queries.from(start),
                             distance_keys, *parts},
                .outputs = 7,
                .groups = {divide_up(call.run_queries, own * kQueryLanes),
                           sequences * call.cache.heads, call.splits}});
            commands_.add(Dispatch{.kernel = {Shader::kMerge, {layer.quads}},
                                   .call = words_of(call),
                                   .bindings = {*parts, live(result).from(start)},
                                   .outputs = 1,
                                   .groups = {heads, rows, 1}});
          });
  return result;
}

}  // namespace sedum::vulkan
