#include "router/regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dot.h"

namespace sedum::router {
namespace {

using Matrix = std::vector<std::vector<double>>;  // Symmetric or triangular: only the lower half.

// Thousands of rows take some seconds, so the work can be cancelled.
Status go_on(const Progress& progress, std::size_t row) {
  constexpr std::size_t kRowsBetweenReports = 16;
  return (row + 1) % kRowsBetweenReports == 0 ? report(progress, "calibrate", "the router", 0, 0)
                                              : Status();
}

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
  static Result<Inverse> of(Matrix matrix, double added_to_diagonal, const Progress& progress) {
    Inverse inverse;
    inverse.lower_ = std::move(matrix);
    SEDUM_TRY(inverse.factor(added_to_diagonal, progress));
    SEDUM_TRY(inverse.invert_factor(progress));
    return inverse;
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
  Status factor(double added_to_diagonal, const Progress& progress) {
    for (std::size_t row = 0; row < lower_.size(); ++row) {
      SEDUM_TRY(go_on(progress, row));
      std::vector<double>& line = lower_[row];
      for (std::size_t column = 0; column < row; ++column) {
        line[column] = (line[column] - dot(line.data(), lower_[column].data(), column)) /
                       lower_[column][column];
      }
      line[row] = std::sqrt(line[row] + added_to_diagonal - dot(line.data(), line.data(), row));
    }
    return {};
  }

  Status invert_factor(const Progress& progress) {
    for (std::size_t row = 0; row < lower_.size(); ++row) {
      SEDUM_TRY(go_on(progress, row));
      std::vector<double> line(row + 1);
      line[row] = 1 / lower_[row][row];
      for (std::size_t above = 0; above < row; ++above) {
        const double factor = lower_[row][above] * line[row];
        for (std::size_t column = 0; column <= above; ++column)
          line[column] -= factor * lower_[above][column];
      }
      lower_[row] = std::move(line);
    }
    return {};
  }

  Matrix lower_;
};

// The penalised loss of a logistic regression.
class OddsProblem {
 public:
  OddsProblem(const Rows& rows, const std::vector<bool>& labels, std::span<const float> offsets) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      cases_.push_back({.values = {rows[row].begin(), rows[row].end()},
                        .offset = offsets.empty() ? 0 : offsets[row],
                        .label = labels[row]});
      cases_.back().values.push_back(1);
    }
  }

  double loss(const std::vector<double>& weights) const {
    double sum = kPenalty * dot(weights.data(), weights.data(), weights.size()) / 2;
    for (const Case& each : cases_) {
      const double against = each.label ? -each.log_odds(weights) : each.log_odds(weights);
      sum += std::max(against, 0.0) + std::log1p(std::exp(-std::abs(against)));
    }
    return sum;
  }

  // What to subtract from the weights.
  std::vector<double> newton_step(const std::vector<double>& weights) const {
    std::vector<double> slope(weights.size());
    Matrix curvature(weights.size());
    for (std::size_t column = 0; column < weights.size(); ++column) {
      slope[column] = kPenalty * weights[column];
      curvature[column].resize(column + 1);
    }
    for (const Case& each : cases_) {
      const double chance = 1 / (1 + std::exp(-each.log_odds(weights)));
      for (std::size_t column = 0; column < weights.size(); ++column) {
        const double value = each.values[column];
        slope[column] += (chance - (each.label ? 1 : 0)) * value;
        for (std::size_t other = 0; other <= column; ++other)
          curvature[column][other] += chance * (1 - chance) * value * each.values[other];
      }
    }
    return Inverse::of(std::move(curvature), kPenalty, {})->times(slope);
  }

 private:
  static constexpr double kPenalty = 1;

  struct Case {
    std::vector<double> values;
    double offset;
    bool label;

    double log_odds(const std::vector<double>& weights) const {
      return offset + dot(weights.data(), values.data(), values.size());
    }
  };

  std::vector<Case> cases_;
};

// Each pair's mean product, plus `constant`. Rows are taken a few at a time, since all of them
// together are far larger than a cache.
Result<Matrix> products_of(const Rows& rows, double constant, const Progress& progress) {
  constexpr std::size_t kTogether = 16;
  const std::size_t width = rows[0].size();
  Matrix products(rows.size());
  for (std::size_t first = 0; first < rows.size(); first += kTogether) {
    const std::size_t end = std::min(first + kTogether, rows.size());
    for (std::size_t row = first; row < end; ++row) {
      SEDUM_TRY(go_on(progress, row));
      products[row].resize(row + 1);
    }
    for (std::size_t other = 0; other < end; ++other) {
      for (std::size_t row = std::max(first, other); row < end; ++row) {
        products[row][other] = constant + dot(rows[row].data(), rows[other].data(), width) /
                                              static_cast<double>(width);
      }
    }
  }
  return products;
}

}  // namespace

float Linear::operator()(std::span<const float> values) const {
  return bias + dot(weights.data(), values.data(), weights.size());
}

float probability_of(float log_odds) { return 1 / (1 + std::exp(-log_odds)); }

// In the dual form, where one inverse also gives every row's left-out error.
Result<std::vector<Ridge>> fit_ridge(Rows rows, std::span<const std::vector<double>> targets,
                                     const Progress& progress) {
  constexpr double kPenalty = 1;     // A third or three times this does almost as well.
  constexpr double kConstant = 100;  // A column so large that the bias is all but free.
  const Scaling scaling(rows);
  const std::size_t width = rows[0].size();
  const auto count = static_cast<double>(rows.size());
  SEDUM_ASSIGN(Matrix products, products_of(rows, kConstant, progress));
  SEDUM_ASSIGN(const Inverse inverse, Inverse::of(std::move(products), kPenalty, progress));
  const std::vector<double> diagonal = inverse.diagonal();

  std::vector<Ridge> fits;
  for (const std::vector<double>& own : targets) {
    const std::vector<double> shares = inverse.times(own);
    const double mean = std::reduce(own.begin(), own.end()) / count;
    Ridge& fit = fits.emplace_back();
    std::vector<double> weights(width);
    double bias = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      // The mean of the other targets leans away from this one, and would give it away.
      const double lean = (own[row] - mean) / (count - 1);
      fit.left_out.push_back(static_cast<float>(own[row] - shares[row] / diagonal[row] + lean));
      const double share = shares[row] / static_cast<double>(width);
      for (std::size_t column = 0; column < width; ++column)
        weights[column] += share * rows[row][column];
      bias += shares[row] * kConstant;
    }
    fit.linear = scaling.unscaled(weights, bias);
  }
  return fits;
}

std::size_t ridge_fitting_bytes(std::size_t rows, std::size_t columns) {
  // One triangle, and a few vectors along each side.
  constexpr std::size_t kVectors = 32;
  return rows * columns * sizeof(float) +
         (rows * rows / 2 + kVectors * (rows + columns)) * sizeof(double);
}

// By Newton's method. Where the offsets are confident and wrong, the loss has almost no curvature
// and a whole step would overshoot, so each is halved until the loss falls.
Linear fit_odds(Rows rows, const std::vector<bool>& labels, std::span<const float> offsets) {
  constexpr int kSteps = 25;
  constexpr double kLeastShare = 1e-6;
  const Scaling scaling(rows);
  const OddsProblem problem(rows, labels, offsets);
  std::vector<double> weights(rows[0].size() + 1);  // The last is the bias.
  for (int step = 0; step < kSteps; ++step) {
    const std::vector<double> change = problem.newton_step(weights);
    const double loss = problem.loss(weights);
    std::vector<double> tried(weights.size());
    double share = 2;
    do {
      share /= 2;
      for (std::size_t column = 0; column < weights.size(); ++column)
        tried[column] = weights[column] - share * change[column];
    } while (problem.loss(tried) > loss && share > kLeastShare);
    weights = std::move(tried);
  }
  return scaling.unscaled(weights, weights.back());
}

}  // namespace sedum::router
