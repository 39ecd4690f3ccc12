#include "router/regression.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/dot.h"

namespace sedum::router {
namespace {

using Matrix = std::vector<std::vector<double>>;  // Symmetric or triangular: only the lower half.

// Gives each column a mean of zero and a variance of one, and can undo that in a fit.
class Scaling {
 public:
  explicit Scaling(Rows& rows) : means_(rows[0].size()), factors_(rows[0].size()) {
    const auto count = static_cast<double>(rows.size());
    std::vector<double> sums(means_.size());
    std::vector<double> squares(means_.size());
    for (const std::vector<float>& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        sums[column] += row[column];
        squares[column] += static_cast<double>(row[column]) * row[column];
      }
    }
    for (std::size_t column = 0; column < means_.size(); ++column) {
      means_[column] = sums[column] / count;
      const double variance = squares[column] / count - means_[column] * means_[column];
      factors_[column] = variance > 1e-10 ? 1 / std::sqrt(variance) : 0;
    }
    for (std::vector<float>& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        row[column] = static_cast<float>((row[column] - means_[column]) * factors_[column]);
      }
    }
  }

  Linear unscaled(std::span<const double> weights, double bias) const {
    Linear linear;
    for (std::size_t column = 0; column < means_.size(); ++column) {
      linear.weights.push_back(static_cast<float>(weights[column] * factors_[column]));
      bias -= weights[column] * factors_[column] * means_[column];
    }
    linear.bias = static_cast<float>(bias);
    return linear;
  }

 private:
  std::vector<double> means_;
  std::vector<double> factors_;
};

// The inverse of a positive definite matrix is U'U, where U is the inverse of its Cholesky factor.
class Inverse {
 public:
  Inverse(Matrix matrix, double added_to_diagonal) : lower_(std::move(matrix)) {
    for (std::size_t row = 0; row < lower_.size(); ++row) {
      std::vector<double>& line = lower_[row];
      for (std::size_t column = 0; column < row; ++column) {
        line[column] = (line[column] - dot(line.data(), lower_[column].data(), column)) /
                       lower_[column][column];
      }
      line[row] = std::sqrt(line[row] + added_to_diagonal - dot(line.data(), line.data(), row));
    }
    for (std::size_t row = 0; row < lower_.size(); ++row) {
      std::vector<double> line(row + 1);
      line[row] = 1 / lower_[row][row];
      for (std::size_t above = 0; above < row; ++above) {
        const double factor = lower_[row][above] * line[row];
        for (std::size_t column = 0; column <= above; ++column)
          line[column] -= factor * lower_[above][column];
      }
      lower_[row] = std::move(line);
    }
  }

  std::vector<double> times(const std::vector<double>& vector) const {
    std::vector<double> product(vector.size());
    for (const std::vector<double>& line : lower_) {
      const double factor = dot(line.data(), vector.data(), line.size());
      for (std::size_t column = 0; column < line.size(); ++column)
        product[column] += factor * line[column];
    }
    return product;
  }

  std::vector<double> diagonal() const {
    std::vector<double> entries(lower_.size());
    for (const std::vector<double>& line : lower_) {
      for (std::size_t column = 0; column < line.size(); ++column)
        entries[column] += line[column] * line[column];
    }
    return entries;
  }

 private:
  Matrix lower_;
};

}  // namespace

float Linear::operator()(std::span<const float> values) const {
  return bias + dot(weights.data(), values.data(), weights.size());
}

float probability_of(float log_odds) { return 1 / (1 + std::exp(-log_odds)); }

// In the dual form, where one inverse also gives every row's left-out error.
Probe fit_probe(Rows rows, const std::vector<bool>& labels) {
  constexpr std::array kPenalties{0.03, 0.1, 0.3, 1.0, 3.0, 10.0};
  constexpr double kConstant = 100;  // A column so large that the bias is all but free.
  const Scaling scaling(rows);
  const std::size_t width = rows[0].size();
  const std::vector<double> targets(labels.begin(), labels.end());
  const double mean = static_cast<double>(std::count(labels.begin(), labels.end(), true)) /
                      static_cast<double>(labels.size());
  Matrix products(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    products[row].reserve(row + 1);
    for (std::size_t other = 0; other <= row; ++other) {
      products[row].push_back(kConstant + dot(rows[row].data(), rows[other].data(), width) /
                                              static_cast<double>(width));
    }
  }

  Probe probe;
  std::vector<double> best_shares;
  double least_error = std::numeric_limits<double>::infinity();
  for (const double penalty : kPenalties) {
    const Inverse inverse(products, penalty);
    const std::vector<double> shares = inverse.times(targets);
    const std::vector<double> diagonal = inverse.diagonal();
    std::vector<float> left_out;
    double error = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const double miss = shares[row] / diagonal[row];
      // The mean of the other labels leans away from this one's, and would give it away.
      const double lean = (targets[row] - mean) / static_cast<double>(rows.size() - 1);
      left_out.push_back(static_cast<float>(targets[row] - miss + lean));
      error += miss * miss;
    }
    if (!best_shares.empty() && error >= least_error) continue;
    least_error = error;
    best_shares = shares;
    probe.left_out = std::move(left_out);
  }

  std::vector<double> weights(width);
  double bias = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const double share = best_shares[row] / static_cast<double>(width);
    for (std::size_t column = 0; column < width; ++column)
      weights[column] += share * rows[row][column];
    bias += best_shares[row] * kConstant;
  }
  probe.linear = scaling.unscaled(weights, bias);
  return probe;
}

std::size_t probe_fitting_bytes(std::size_t rows, std::size_t columns) {
  // Two triangles, the products and one inverse, and a few vectors along each side.
  constexpr std::size_t kVectors = 32;
  return rows * columns * sizeof(float) +
         (rows * rows + kVectors * (rows + columns)) * sizeof(double);
}

// By Newton's method.
Linear fit_odds(Rows rows, const std::vector<bool>& labels) {
  constexpr double kPenalty = 1;
  constexpr int kSteps = 25;
  const Scaling scaling(rows);
  const std::size_t size = rows[0].size() + 1;
  std::vector<double> weights(size);  // The last is the bias.
  for (int step = 0; step < kSteps; ++step) {
    std::vector<double> slope(size);
    Matrix curvature(size);
    for (std::size_t column = 0; column < size; ++column) {
      slope[column] = kPenalty * weights[column];
      curvature[column].resize(column + 1);
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::vector<double> values(rows[row].begin(), rows[row].end());
      values.push_back(1);
      const double chance = 1 / (1 + std::exp(-dot(weights.data(), values.data(), size)));
      for (std::size_t column = 0; column < size; ++column) {
        slope[column] += (chance - (labels[row] ? 1 : 0)) * values[column];
        for (std::size_t other = 0; other <= column; ++other) {
          curvature[column][other] += chance * (1 - chance) * values[column] * values[other];
        }
      }
    }
    const std::vector<double> change = Inverse(std::move(curvature), kPenalty).times(slope);
    for (std::size_t column = 0; column < size; ++column) weights[column] -= change[column];
  }
  return scaling.unscaled(weights, weights.back());
}

}  // namespace sedum::router
