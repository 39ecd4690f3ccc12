#include <cmath>
#include <numeric>

#include "support/kernel_sets.h"

namespace sedum {
namespace {

struct PrecisionCase {
  CachePrecision precision;
  double tolerance;  // Of relative_error().
};
constexpr PrecisionCase kCases[] = {{CachePrecision::kK8V4, 0.04},
                                    {CachePrecision::kInt8, 0.04},
                                    {CachePrecision::kInt16, 2e-4},
                                    {CachePrecision::kF32, 3e-6}};
static_assert(std::size(kCases) == kCachePrecisionCount);

struct Problem {
  std::size_t head_dim;
  std::vector<float> queries;
  std::vector<float> keys;
  std::vector<float> values;
  std::vector<std::size_t> lengths;  // One for each query.
  std::size_t window = 1 << 20;

  std::size_t first_visible(std::size_t length) const { return length - std::min(length, window); }
  float scale() const { return 1 / std::sqrt(static_cast<float>(head_dim)); }
};

void expect_to_read_back(const AttentionKernels& cache, const CacheEncoding& encoding,
                         const std::vector<Guarded<std::uint8_t>>& blocks, const Problem& problem) {
  const std::size_t size = problem.head_dim;
  const auto expect_within_a_code = [&](const std::vector<float>& actual, const float* given,
                                        std::size_t bits) {
    float peak = 0;
    float error = 0;
    for (std::size_t index = 0; index < size; ++index) {
      peak = std::max(peak, std::abs(given[index]));
      error = std::max(error, std::abs(actual[index] - given[index]));
    }
    EXPECT_LE(error, peak / (bits == 4 ? 15.99F : bits == 8 ? 127 : 32767));
  };
  std::vector<float> key(size);
  std::vector<float> value(size);
  for (std::size_t position = 0; position < problem.keys.size() / size; ++position) {
    cache.read(blocks[position / kBlockPositions].data(), position % kBlockPositions, size,
               key.data(), value.data());
    expect_within_a_code(key, &problem.keys[position * size], encoding.key_bits);
    expect_within_a_code(value, &problem.values[position * size], encoding.value_bits);
  }
}

std::vector<float> attend(const Kernels& kernels, CachePrecision precision,
                          const Problem& problem) {
  const AttentionKernels& cache = kernels.attention[index_of(precision)];
  const CacheEncoding encoding = encoding_of(precision);
  const std::size_t head_dim = problem.head_dim;
  const std::size_t count = problem.lengths.size();
  const std::size_t length = problem.keys.size() / head_dim;

  std::vector<Guarded<std::uint8_t>> blocks;
  for (std::size_t position = 0; position < length; ++position) {
    if (position % kBlockPositions == 0)
      blocks.emplace_back(cache_block_bytes(head_dim, precision));
    cache.append(&problem.keys[position * head_dim], &problem.values[position * head_dim], head_dim,
                 blocks.back().data(), position % kBlockPositions);
  }
  expect_to_read_back(cache, encoding, blocks, problem);
  const Guarded<std::uint8_t> queries(count * query_bytes(head_dim));
  for (std::size_t query = 0; query < count; ++query) {
    cache.encode_query(&problem.queries[query * head_dim], head_dim, problem.scale(),
                       queries.data() + query * query_bytes(head_dim));
  }

  const std::size_t stride = partial_floats(head_dim);
  const Guarded<float> running(count * stride);
  const Guarded<float> next(count * stride);
  for (std::size_t start = 0; start < length; start += kChunkPositions) {
    std::vector<KeyRange> visible(count);
    std::ranges::transform(problem.lengths, visible.begin(), [&](std::size_t end) {
      const auto within = [&](std::size_t position) {
        return static_cast<std::uint16_t>(std::clamp(position, start, start + kChunkPositions) -
                                          start);
      };
      return KeyRange{within(problem.first_visible(end)), within(end)};
    });
    AttentionChunk chunk{head_dim,       count, queries.data(),
                         visible.data(), {},    (start == 0 ? running : next).data()};
    for (std::size_t block = 0; block < std::size(chunk.blocks); ++block) {
      const std::size_t index = start / kBlockPositions + block;
      if (index < blocks.size()) chunk.blocks[block] = blocks[index].data();
      chunk.next_blocks[block] = blocks[0].data();
    }
    cache.attend(chunk);
    for (std::size_t query = 0; query < count && start > 0; ++query) {
      kernels.merge_partials(running.data() + query * stride, next.data() + query * stride,
                             head_dim);
    }
  }

  std::vector<float> out(count * head_dim);
  for (std::size_t index = 0; index < out.size(); ++index) {
    const float* partial = running.data() + index / head_dim * stride;
    out[index] = partial[index % head_dim] / partial[head_dim + 1];
  }
  return out;
}

// Four bits lose too much to tell a right product from a wrong one, so what they hold is the truth.
Problem with_stored_values(Problem problem, CachePrecision precision) {
  if (precision != CachePrecision::kK8V4) return problem;
  const AttentionKernels& cache = kScalarKernels.attention[index_of(precision)];
  const Guarded<std::uint8_t> block(cache_block_bytes(problem.head_dim, precision));
  std::vector<float> key(problem.head_dim);
  for (std::size_t start = 0; start < problem.values.size(); start += problem.head_dim) {
    cache.append(key.data(), &problem.values[start], problem.head_dim, block.data(), 0);
    cache.read(block.data(), 0, problem.head_dim, key.data(), &problem.values[start]);
  }
  return problem;
}

// The error's norm over the exact result's.
double relative_error(const Problem& problem, const std::vector<float>& actual) {
  const std::size_t head_dim = problem.head_dim;
  double errors = 0;
  double squares = 0;
  for (std::size_t query = 0; query < problem.lengths.size(); ++query) {
    const float* head = &problem.queries[query * head_dim];
    std::vector<double> sums(head_dim);
    double total = 0;
    for (std::size_t key = problem.first_visible(problem.lengths[query]) * head_dim;
         key < problem.lengths[query] * head_dim; key += head_dim) {
      const double weight = std::exp(
          std::inner_product(head, head + head_dim, &problem.keys[key], 0.0) * problem.scale());
      total += weight;
      for (std::size_t index = 0; index < head_dim; ++index)
        sums[index] += weight * problem.values[key + index];
    }
    for (std::size_t index = 0; index < head_dim; ++index) {
      errors += std::pow(actual[query * head_dim + index] - sums[index] / total, 2);
      squares += std::pow(sums[index] / total, 2);
    }
  }
  return std::sqrt(errors / squares);
}

class AttentionKernel : public OnEverySet {
 protected:
  Problem random_problem(std::size_t head_dim, std::size_t count, std::size_t length) {
    Problem problem{head_dim,
                    random_floats(count * head_dim),
                    random_floats(length * head_dim),
                    random_floats(length * head_dim, /*outliers=*/count % 2 == 0),
                    {length}};
    while (problem.lengths.size() < count) problem.lengths.push_back(1 + random_() % length);
    return problem;
  }
};
SEDUM_ON_EVERY_SET(AttentionKernel);

TEST_P(AttentionKernel, MatchesTheScalarSetAndTheDefinition) {
  const std::array<std::size_t, 3> shapes[] = {{16, 1, 1},   {32, 2, 63},   {64, 3, 64},
                                               {80, 4, 65},  {128, 5, 256}, {48, 7, 257},
                                               {64, 12, 600}};
  for (const auto& [precision, tolerance] : kCases) {
    for (const auto& [head_dim, count, length] : shapes) {
      Problem problem = random_problem(head_dim, count, length);
      if (count % 3 == 0) problem.window = length / 5;
      const std::vector<float> actual = attend(kernels(), precision, problem);
      ASSERT_EQ(actual, attend(kScalarKernels, precision, problem)) << length << " keys";
      ASSERT_LT(relative_error(with_stored_values(problem, precision), actual), tolerance)
          << length << " keys";
    }
  }
}

TEST_P(AttentionKernel, IgnoresOtherQueriesAndLaterKeys) {
  for (const auto& [precision, tolerance] : kCases) {
    Problem problem = random_problem(32, 6, 600);
    problem.lengths[0] = 130;
    std::vector<float> together = attend(kernels(), precision, problem);
    together.resize(32);
    problem.lengths.resize(1);
    problem.keys.resize(130 * 32);
    ASSERT_EQ(attend(kernels(), precision, problem), together);
  }
}

TEST_P(AttentionKernel, DoesNotSaturateWhenEveryCodeIsAtItsLimit) {
  Problem problem = random_problem(64, 3, 70);
  for (std::size_t index = 0; index < problem.queries.size(); ++index) {
    const std::size_t query = index / 64;
    problem.queries[index] = (query == 2 ? index % 2 : query) == 0 ? 0.1F : -0.1F;
  }
  for (std::size_t index = 0; index < problem.keys.size(); ++index) {
    problem.keys[index] = index / 64 % 2 == 0 ? 1 : -1;
    problem.values[index] = index / 64 % 2 == 0 || index % 3 == 0 ? 1 : -1;
  }
  const std::vector<float> actual = attend(kernels(), CachePrecision::kInt8, problem);
  EXPECT_EQ(actual, attend(kScalarKernels, CachePrecision::kInt8, problem));
  EXPECT_LT(relative_error(problem, actual), 0.02);
  EXPECT_EQ(attend(kernels(), CachePrecision::kK8V4, problem),
            attend(kScalarKernels, CachePrecision::kK8V4, problem));
}

}  // namespace
}  // namespace sedum
