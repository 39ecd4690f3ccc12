#include "backends/reference/encoder_ops.h"

#include <algorithm>
#include <cmath>

namespace sedum::reference {
namespace {

// An index that has wrapped below zero is past the end too.
float value_or_zero(const Rows& x, std::size_t row, std::size_t column) {
  return row < x.size() && column < x[row].size() ? x[row][column] : 0;
}

// Rows are [bin][channel]. An input of one channel is read by all the output's.
Rows halved(const Rows& x, std::size_t depth, const Tensor& taps, const float* bias) {
  const std::size_t channels = taps.columns;
  Rows out(divide_up(x.size(), 2), Row(x[0].size() / depth / 2 * channels));
  for (std::size_t row = 0; row < out.size(); ++row) {
    for (std::size_t column = 0; column < out[row].size(); ++column) {
      const std::size_t channel = column % channels;
      out[row][column] = bias[channel];
      for (std::size_t tap = 0; tap < taps.rows; ++tap) {
        const std::size_t bin = column / channels * 2 + tap % 3 - 1;
        out[row][column] += taps.floats()[tap * channels + channel] *
                            value_or_zero(x, 2 * row + tap / 3 - 1, bin * depth + channel % depth);
      }
    }
  }
  return out;
}

Row mixed(const Row& row, const Tensor& weight, const float* bias) {
  const std::size_t channels = weight.columns;
  Row out(row.size());
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::size_t channel = column % channels;
    out[column] = bias[channel];
    for (std::size_t other = 0; other < channels; ++other) {
      out[column] += row[column - channel + other] * weight.floats()[other * channels + channel];
    }
  }
  return out;
}

}  // namespace

Rows frames(std::span<const float> values, std::size_t bins, std::size_t rows) {
  Rows out(rows, Row(bins));
  for (std::size_t index = 0; index < values.size(); ++index)
    out[index / bins][index % bins] = values[index];
  return out;
}

Rows offsets(const RopeTable& table, std::size_t rows) {
  Rows out(2 * rows);
  for (std::size_t row = 0; row < out.size(); ++row) {
    const float distance = static_cast<float>(rows - 1) - static_cast<float>(row);
    for (const float frequency : table.frequencies) {
      out[row].insert(out[row].end(),
                      {std::sin(distance * frequency), std::cos(distance * frequency)});
    }
  }
  return out;
}

Rows unfold(const Rows& x, std::size_t taps, std::size_t stride) {
  Rows out(x.size() / stride, Row(x[0].size() * taps));
  for (std::size_t row = 0; row < out.size(); ++row) {
    for (std::size_t column = 0; column < out[row].size(); ++column) {
      out[row][column] = value_or_zero(x, row * stride + column % taps - taps / 2, column / taps);
    }
  }
  return out;
}

Rows filter(const Rows& x, const Tensor& taps, const float* bias) {
  Rows out(x.size(), Row(taps.columns));
  for (std::size_t row = 0; row < x.size(); ++row) {
    for (std::size_t index = 0; index < taps.rows * taps.columns; ++index) {
      const std::size_t column = index % taps.columns;
      out[row][column] += taps.floats()[index] *
                          value_or_zero(x, row + index / taps.columns - taps.rows / 2, column);
    }
  }
  return affine(std::move(out), nullptr, bias);
}

Rows subsample(Rows x, const Node& node, const Weights& weights) {
  const auto weight = [&](std::size_t layer) -> const Tensor& {
    return weights.tensors[node.stack[2 * layer]];
  };
  const auto bias = [&](std::size_t layer) { return weights.vector(node.stack[2 * layer + 1]); };
  const std::size_t channels = node.group;
  for (std::size_t layer = 0; 2 * layer < node.stack.size(); layer += 2) {
    x = layer == 0 ? halved(x, 1, weight(0), bias(0))
                   : halved(x, channels, weight(layer - 1), bias(layer - 1));
    for (Row& row : x) {
      if (layer > 0) row = mixed(row, weight(layer), bias(layer));
      for (float& value : row) value = std::max(value, 0.0F);
    }
  }
  for (Row& row : x) {
    const Row by_bin = row;
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column % channels * (row.size() / channels) + column / channels] = by_bin[column];
    }
  }
  return x;
}

Rows affine(Rows x, const float* weight, const float* bias) {
  for (Row& row : x) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (weight != nullptr) row[column] *= weight[column];
      if (bias != nullptr) row[column] += bias[column];
    }
  }
  return x;
}

}  // namespace sedum::reference
