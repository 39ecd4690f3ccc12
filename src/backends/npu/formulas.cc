#include "backends/npu/formulas.h"

#include <array>
#include <cmath>

namespace sedum::npu {
namespace {

// Core ML's provider has no Abs.
Wire magnitude(Wire x) { return combined("Max", x, x * -1); }

// x sigmoid(x p((x / 4)^2)), with the highest coefficient of p first. A quarter keeps them all
// normal in fp16. If p overflows, the sigmoid is zero or one, as it should be.
Wire gated_by_polynomial(Wire x, std::span<const float> coefficients) {
  const Wire quarter = x * 0.25F;
  const Wire square = quarter * quarter;
  Wire sum = x.net->number(coefficients[0]);
  for (const float coefficient : coefficients.subspan(1)) sum = square * sum + coefficient;
  return x * mapped("Sigmoid", x * sum);
}

// The first is the tanh form exactly. The second is a fit, within 4e-6 of the exact GELU.
constexpr std::array kTanhGelu = {1.14167706F, 1.59576912F};
constexpr std::array kExactGelu = {0.14668086F, -0.25052015F, -0.06392899F, 1.16700130F,
                                   1.59565627F};

// Sedum stores a convolution as [tap or input][channel], and ONNX with the channel outermost.
Wire kernel_of(Net& net, const Tensor& stored, Shape shape) {
  std::vector<float> values(stored.rows * stored.columns);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index % stored.columns * stored.rows + index / stored.columns] = stored.floats()[index];
  return net.floats(values, std::move(shape));
}

}  // namespace

// Squares pass 65504 from 256 on. So a row is first divided by a 128th of the sum of its
// magnitudes, which holds even the sum of its squares to 16384. The epsilon is divided alike.
Normalised normalised(Wire x, float epsilon) {
  constexpr float kLeastDivisor = 0x1p-12F;
  const float floor = std::sqrt(epsilon);
  const Wire rough =
      mean(magnitude(x)) * (static_cast<float>(x.columns()) / 128) + std::max(floor, kLeastDivisor);
  const Wire shrunk = x / rough;
  const Wire shrunk_floor = x.net->number(floor) / rough;
  const Wire mean_square = mean(shrunk * shrunk);
  const Wire root = mapped("Sqrt", mean_square + shrunk_floor * shrunk_floor);
  return {shrunk / root, rough, root};
}

Wire excess(Wire x) { return mean(mapped("Relu", magnitude(x) + -kGreatestValue)); }

Wire activated(Wire x, Activation activation) {
  const bool has_gelu = x.net->dialect().has_gelu;
  switch (activation) {
    case Activation::kSilu:
      return x * mapped("Sigmoid", x);
    case Activation::kGelu:
      if (!has_gelu) return gated_by_polynomial(x, kTanhGelu);
      return x.net->apply("Gelu", {x}, x.shape(), {{.name = "approximate", .text = "tanh"}});
    case Activation::kExactGelu:
      return has_gelu ? mapped("Gelu", x) : gated_by_polynomial(x, kExactGelu);
    case Activation::kSigmoid:
      return mapped("Sigmoid", x);
    case Activation::kTanh:
      return mapped("Tanh", x);
    case Activation::kRelu:
      return mapped("Relu", x);
  }
  return x;
}

Wire with_rope(Wire x, std::size_t head_dim, Wire angles) {
  const std::size_t rows = x.shape()[0];
  const std::size_t pairs = angles.columns() / 2;
  angles = reshaped(angles, {rows, 1, 2 * pairs});
  const Wire cosines = sliced(angles, 2, 0, pairs);
  const Wire sines = sliced(angles, 2, pairs, pairs);
  const Wire heads = reshaped(x, {rows, x.columns() / head_dim, head_dim});
  const Wire first = sliced(heads, 2, 0, pairs);
  const Wire second = sliced(heads, 2, pairs, pairs);
  std::vector parts{first * cosines - second * sines, second * cosines + first * sines};
  if (2 * pairs < head_dim) parts.push_back(sliced(heads, 2, 2 * pairs, head_dim - 2 * pairs));
  return reshaped(joined(parts, 2), x.shape());
}

// In two dimensions, since NNAPI has no other convolution.
Wire filtered(Wire window, const Tensor& taps) {
  Net& net = *window.net;
  const std::size_t channels = taps.columns;
  const std::size_t given = window.shape()[0];
  const std::size_t rows = given + 1 - taps.rows;
  const Wire planes = reshaped(transposed(window, {1, 0}), {1, channels, 1, given});
  const Wire sums = net.apply("Conv", {planes, kernel_of(net, taps, {channels, 1, 1, taps.rows})},
                              {1, channels, 1, rows},
                              {{"group", {static_cast<std::int64_t>(channels)}},
                               {"kernel_shape", {1, static_cast<std::int64_t>(taps.rows)}}});
  return transposed(reshaped(sums, {channels, rows}), {1, 0});
}

Wire subsampled(Wire window, std::span<const Wire> inside, const ops::Subsample& op,
                const Weights& weights) {
  Net& net = *window.net;
  const std::size_t channels = op.channels;
  Wire x = reshaped(window, {1, 1, window.shape()[0], window.columns()});  // Time by frequency.
  auto next = op.layers.begin();
  const auto convolve = [&](const Shape& kernel, Shape shape, std::vector<Attribute> attributes) {
    const Wire taps = kernel_of(net, weights.tensors[next->weight], kernel);
    const Wire bias = net.floats({weights.vector(next++->bias), channels}, {channels});
    x = net.apply("Conv", {x, taps, bias}, std::move(shape), std::move(attributes));
  };
  for (std::size_t halving = 0; halving <= inside.size(); ++halving) {
    const Shape from = x.shape();
    convolve({channels, 1, 3, 3}, {1, channels, from[2] / 2, from[3] / 2},
             {{"group", {static_cast<std::int64_t>(from[1])}},
              {"kernel_shape", {3, 3}},
              {"pads", {1, 1, 1, 1}},
              {"strides", {2, 2}}});
    if (halving > 0) convolve({channels, channels, 1, 1}, x.shape(), {{"kernel_shape", {1, 1}}});
    x = mapped("Relu", x);
    if (halving < inside.size()) x = x * inside[halving];
  }
  const std::size_t rows = x.shape()[2];
  return sliced(reshaped(transposed(x, {0, 2, 1, 3}), {rows, channels * x.shape()[3]}), 0, 1,
                rows - 1);
}

}  // namespace sedum::npu
