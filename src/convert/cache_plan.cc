#include "convert/cache_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "convert/smoothing.h"
#include "quant/decode.h"

namespace sedum {
namespace {

// The mean KL divergence of attention weights, in nats, past which int8 is given up.
constexpr double kMaxDivergence = 0.005;
constexpr std::size_t kRowsTried = 8;

// RoPE mixes channel i with channel i + pairs, so the two are given one mean square.
std::vector<double> pooled(std::span<const double> heads, std::size_t head_dim, std::size_t pairs) {
  std::vector<double> squares(head_dim);
  for (std::size_t column = 0; column < heads.size(); ++column) {
    const std::size_t channel = column % head_dim;
    squares[channel] += heads[column];
    squares[channel < 2 * pairs ? (channel + pairs) % (2 * pairs) : channel] += heads[column];
  }
  return squares;
}

// A head as the int8 kernels see it, near enough to judge by.
std::vector<float> through_int8(const float* head, std::span<const float> factors) {
  std::vector<float> values(round_up(factors.size(), kHeadDimUnit));
  std::transform(factors.begin(), factors.end(), head, values.begin(), std::multiplies());
  hadamard(values, hadamard_block_for(values.size()));
  const auto [least, greatest] = std::ranges::minmax(values);
  const float step = std::max({-least, greatest, 1e-30F}) / 127;
  for (float& value : values) value = step * std::nearbyint(value / step);
  return values;
}

std::vector<double> log_softmax(std::vector<double> scores) {
  const double peak = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) total += std::exp(score - peak);
  for (double& score : scores) score -= peak + std::log(total);
  return scores;
}

double divergence(const std::vector<double>& exact, const std::vector<double>& rough) {
  return std::transform_reduce(exact.begin(), exact.end(), rough.begin(), 0.0, std::plus(),
                               [](double p, double q) { return std::exp(p) * (p - q); });
}

double mean_divergence(const ops::Attention& attention, const FloatRows& queries,
                       const FloatRows& keys, const KvCacheSpec& cache,
                       std::span<const float> factors) {
  const std::size_t head_dim = attention.head_dim;
  const std::size_t sharing = queries.columns / keys.columns;
  const auto score = [&](const float* query, const float* key) {
    return std::transform_reduce(query, query + head_dim, key, 0.0F) * attention.scale;
  };

  double total = 0;
  for (std::size_t start = 0; start < keys.columns; start += head_dim) {
    const auto key = [&](std::size_t row) { return keys.values + row * keys.stride + start; };
    std::vector<std::vector<float>> rough_keys(keys.rows);
    for (std::size_t row = 0; row < keys.rows; ++row) {
      rough_keys[row] = through_int8(key(row), factors.subspan(start, head_dim));
    }
    for (std::size_t trial = 0; trial < kRowsTried * sharing; ++trial) {
      const std::size_t row = (trial / sharing + 1) * (queries.rows - 1) / kRowsTried;
      const float* query =
          queries.values + row * queries.stride + start * sharing + trial % sharing * head_dim;
      const auto rough_query = through_int8(query, factors.subspan(keys.columns + start, head_dim));
      std::vector<double> exact;
      std::vector<double> rough;
      const std::size_t end = cache.end_visible(row, keys.rows);
      for (std::size_t earlier = cache.first_visible(row); earlier < end; ++earlier) {
        exact.push_back(score(query, key(earlier)));
        rough.push_back(score(rough_query.data(), rough_keys[earlier].data()));
      }
      total += divergence(log_softmax(exact), log_softmax(rough));
    }
  }
  const std::size_t trials = kRowsTried * queries.columns / head_dim;
  return total / static_cast<double>(trials);
}

std::vector<float> factors_for(const FloatRows& queries, const FloatRows& keys,
                               std::size_t head_dim, std::size_t pairs) {
  const std::size_t sharing = queries.columns / keys.columns;
  const std::vector<double> query_squares = column_mean_squares(queries);
  const std::vector<double> key_squares = column_mean_squares(keys);

  std::vector<float> factors(2 * keys.columns);
  for (std::size_t start = 0; start < keys.columns; start += head_dim) {
    const std::vector<float> head = smoothing_scales(
        pooled(std::span(key_squares).subspan(start, head_dim), head_dim, pairs),
        pooled(std::span(query_squares).subspan(start * sharing, head_dim * sharing), head_dim,
               pairs),
        head_dim);
    for (std::size_t channel = 0; channel < head_dim; ++channel) {
      factors[start + channel] = head[channel];
      factors[keys.columns + start + channel] = 1 / head[channel];
    }
  }
  return factors;
}

}  // namespace

std::size_t CachePlanner::bytes_for(const ModelSpec& spec, std::size_t rows,
                                    std::size_t encoder_rows) {
  constexpr std::size_t kRowOverhead = 128;  // A vector for the key, and its scores.
  std::size_t kept = 0;
  std::size_t one_head = 0;
  for (const KvCacheSpec& cache : spec.kv_caches) {
    const std::size_t keys = cache.is_bidirectional || cache.is_transient ? encoder_rows : rows;
    const std::size_t row_bytes = cache.heads * cache.head_dim * sizeof(float);
    // Its factors are copied twice.
    kept += (6 + (cache.is_shared ? keys : 0)) * row_bytes;
    one_head = std::max(one_head, keys * (cache.head_dim * sizeof(float) + kRowOverhead));
  }
  return kept + one_head;
}

void CachePlanner::observe(const Graph& graph, const KvCacheUse& use, const ValueReader& value_of) {
  const KvCacheSpec& cache = spec_.kv_caches[use.cache];
  const std::size_t width = cache.heads * cache.head_dim;
  std::vector<float>& kept = shared_keys_[use.cache];
  const FloatRows keys = use.added ? value_of(use.added->keys)
                                   : FloatRows{kept.data(), kept.size() / width, width, width};
  const bool keeps = use.added && cache.is_shared;
  if (keeps) kept.reserve(keys.rows * width);
  for (std::size_t row = 0; row < keys.rows && keeps; ++row) {
    kept.insert(kept.end(), keys.values + row * keys.stride,
                keys.values + row * keys.stride + width);
  }
  if (use.attention == nullptr) return;

  const ops::Attention& attention = *use.attention;
  const FloatRows queries = value_of(attention.queries);
  CachePlan& plan = plans_[use.cache];
  if (plan.factors.empty()) {
    const auto* rope = graph.nodes[use.added ? use.added->keys : attention.queries].as<ops::Rope>();
    const std::size_t pairs = rope == nullptr ? 0 : spec_.rope_tables[rope->table].pairs();
    plan.factors = factors_for(queries, keys, cache.head_dim, pairs);
  }
  if (mean_divergence(attention, queries, keys, cache, plan.factors) > kMaxDivergence) {
    plan.precision = CachePrecision::kInt16;
  }
}

}  // namespace sedum
