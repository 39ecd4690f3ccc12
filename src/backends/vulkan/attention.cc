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
  const std::size_t pairs = value.rope == nullptr ? 0 : graph_.ropes[value.rope->index].pairs();
  const HeadsCall call{.cache = heads.cache,
                       .source_stride = count(value.stride),
                       .is_normed = value.norm != nullptr,
                       .epsilon = value.norm == nullptr ? 0 : value.norm->epsilon,
                       .pairs = count(pairs),
                       .are_keys = heads.are_keys,
                       .result_stride = count(all * heads.result_floats),
                       .result_head_floats = count(heads.result_floats)};
  script_.add(Dispatch{
      .kernel = heads.kernel,
      .call = words_of(call),
      .bindings = {live_places(), *tables_, live(value), on_device_.vector(value.weight),
                   pairs == 0 ? Range() : live(angles(value.rope->index)), heads.factors, result},
      .outputs = 6,
      .groups = {all, live_rows(value.rows), 1}});
}

void Pass::turn(const Value& value, Range result) {
  const std::size_t head_dim = value.rope->group;
  write_heads(value,
              {.cache = {.sharing = 1, .head_dim = count(head_dim)},
               .kernel = {Shader::kHeads, {4, count(divide_up(head_dim, 4))}},
               .result_floats = head_dim},
              result);
}

CacheCall Pass::cache_call(const Node& node) const {
  const CacheSpec& spec = graph_.caches[node.index];
  const CacheLayer& layer = fixture_.states.layer(node.index);
  const int in_scratch = spec.is_whole ? kSeesText : kSeesTextSoFar;
  const int in_state = spec.is_whole ? kSeesHeard : kSeesPast;
  return {.sight = count(layer.chain ? in_state : in_scratch),
          .chain = count(layer.chain.value_or(0)),
          .window = count(spec.window),
          .heads = count(spec.heads),
          .sharing = count(node.columns / spec.head_dim / spec.heads),
          .head_dim = count(spec.head_dim),
          .hadamard_block = count(layer.quad_words == 1 ? hadamard_block_for(spec.head_dim) : 0)};
}

Value Pass::attention(NodeId id) {
  const Node& node = graph_.nodes[id];
  const CacheLayer& layer = fixture_.states.layer(node.index);
  const CacheCall cache = cache_call(node);
  const auto heads_of = [&](std::size_t index) -> const Value& {
    Value& value = input(node, index);
    return value.suits_heads(node.group) ? value : stored(value);
  };
  const auto factors = [&](const float* CacheFormat::* which) {
    const float* floats = cache.hadamard_block == 0 ? nullptr : weights_.caches[node.index].*which;
    return on_device_.floats(floats, cache.heads * node.group);
  };

  const std::size_t passing_bytes = divide_up(rows_.size(), kBlockKeys) * layer.slot_bytes;
  const Held passing = layer.chain ? nullptr : script_.scratch(2 * passing_bytes);
  const Range keys = passing ? passing->part(0, passing_bytes) : fixture_.states.keys(layer);
  const Range values = passing ? passing->from(passing_bytes) : fixture_.states.values(layer);
  if (node.writes_state()) {
    const std::size_t first = node.op == Op::kRemember ? 0 : 1;
    Heads joining{.cache = cache, .kernel = {Shader::kHeads, {layer.quad_words, layer.quads, 1}}};
    joining.cache.sharing = 1;
    write_heads(heads_of(first + 1), joining, values);
    joining.factors = factors(&CacheFormat::key_factors);
    joining.are_keys = true;
    write_heads(heads_of(first), joining, keys);
  }
  if (id == last_writer_) keep_only_wanted_rows();
  if (node.op == Op::kRemember || first_row_ == rows_.size()) return {};

  const Value& asked = heads_of(0);
  const Held queries = script_.scratch(live_rows(rows_.size()) * node.columns / node.group *
                                       layer.quads * kQuadBytes);
  write_heads(asked,
              {.cache = cache,
               .kernel = {Shader::kHeads, {4, layer.quads}},
               .factors = factors(&CacheFormat::query_factors),
               .result_floats = 4 * layer.quads},
              *queries);
  return attend(node, *queries, keys, values);
}

// The most that the rows of any one text see between them.
std::size_t Pass::blocks_seen(const Node& node) const {
  const CacheSpec& spec = graph_.caches[node.index];
  if (!fixture_.states.layer(node.index).chain) {
    const Place& longest = std::ranges::max(places_, {}, &Place::position);
    return divide_up(longest.position + 1, kBlockKeys);
  }
  std::size_t most = 0;
  for (const Place& place : std::span(places_).subspan(first_row_)) {
    const std::size_t start = places_[std::max<std::size_t>(place.first_row, first_row_)].position;
    const std::size_t end = spec.is_whole ? place.heard_rows : place.seen_end;
    most = std::max(most, divide_up(end, kBlockKeys) - spec.first_seen(start) / kBlockKeys);
  }
  return most;
}

Value Pass::attend(const Node& node, Range queries, Range keys, Range values) {
  const CacheLayer& layer = fixture_.states.layer(node.index);
  const std::size_t all_rows = live_rows(rows_.size());
  const std::size_t heads = node.columns / node.group;
  const std::size_t blocks = blocks_seen(node);
  const std::size_t part_bytes = heads * (layer.quads + 1) * kQuadBytes;  // For each row.
  const bool splits = layer.chain && all_rows <= kMostSplitRows &&
                      all_rows * blocks * part_bytes <= kMostSplitBytes;
  AttentionCall call{.cache = cache_call(node),
                     .splits = count(splits ? blocks : 1),
                     .scale = node.scale,
                     .stride = count(node.columns)};
  const int bias = node.is_relative() ? kRelativeBias : node.weight ? kBucketBias : kNoBias;
  const Range distance_queries = node.is_relative() ? live(stored(input(node, 3))) : Range();
  const Range distance_keys = node.is_relative() ? live(stored(input(node, 4))) : Range();
  Value result = fresh(rows_.size(), node.columns);

  in_runs(all_rows, 2 * node.columns * blocks * kBlockKeys,
          [&](std::size_t first, std::size_t rows) {
            const std::size_t start = first * node.columns * sizeof(float);
            const std::size_t texts =
                steps_.size() > 1 ? rows : 1;  // In a batch, each row counts as one.
            call.run_queries = count(rows / texts * call.cache.sharing);
            const Count own = own_queries(call.run_queries, layer.quads);
            const Held parts = script_.scratch(rows * call.splits * part_bytes);
            script_.add(Dispatch{
                .kernel = {Shader::kAttention, {layer.quad_words, layer.quads, own, count(bias)}},
                .call = words_of(call),
                .bindings = {live_places().from(first * sizeof(Place)), *tables_,
                             queries.from(queries.size / all_rows * first), keys, values,
                             node.weight ? on_device_.vector(node.weight)
                                         : distance_queries.from(start),
                             distance_keys, *parts},
                .outputs = 7,
                .groups = {divide_up(call.run_queries, own * kQueryLanes), texts * call.cache.heads,
                           call.splits}});
            script_.add(Dispatch{.kernel = {Shader::kMerge, {layer.quads}},
                                 .call = words_of(call),
                                 .bindings = {*parts, live(result).from(start)},
                                 .outputs = 1,
                                 .groups = {heads, rows, 1}});
          });
  return result;
}

}  // namespace sedum::vulkan
