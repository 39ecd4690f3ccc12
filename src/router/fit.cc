#include "router/fit.h"

#include <algorithm>
#include <map>

namespace sedum::router {
namespace {

// With fewer right or wrong answers than this, nothing is learnt about a stage.
constexpr std::ptrdiff_t kLeastForStage = 3;

// The opening's states are among the whole answer's, so later stages leave its probe out.
bool weighs(Stage stage, Stage reads) {
  return reads <= stage && (reads != kOpening || stage == reads);
}

class Fit {
 public:
  Fit(std::span<const Sample> samples, const Calibration* base) : samples_(samples), base_(base) {
    if (base != nullptr)
      result_ = {
          .opening_tokens = base->opening_tokens, .probes = base->probes, .odds = base->odds};
    result_.examples = samples.size();
  }

  Status add_stage(Stage stage, const Progress& progress) {
    std::vector<std::size_t> members;
    std::ptrdiff_t wrong = 0;
    for (std::size_t index = 0; index < samples_.size(); ++index) {
      if (!samples_[index].has(stage)) continue;
      members.push_back(index);
      wrong += samples_[index].is_wrong ? 1 : 0;
    }
    if (stage != kPrompt && std::min(wrong, std::ssize(members) - wrong) < kLeastForStage) {
      if (base_ == nullptr) copy_earlier_stage(stage);
      return {};
    }
    SEDUM_TRY(add_probes(stage, members, progress));
    add_odds(stage, members);
    return {};
  }

  Calibration take() { return std::move(result_); }

 private:
  struct Fitted {
    std::size_t probe;            // Its index in the result.
    std::vector<float> left_out;  // For each sample. It is zero for one that lacks the states.
  };

  float base_odds(Stage stage, const Sample& sample) const {
    return base_ == nullptr ? 0 : base_->log_odds(stage, sample);
  }

  void copy_earlier_stage(Stage stage) {
    const Stage earlier = stage == kCall ? kWhole : kPrompt;
    result_.odds[stage] = result_.odds[earlier];
    for (Probe& probe : result_.probes) probe.weights[stage] = probe.weights[earlier];
  }

  // One probe learns how often each kind of task goes wrong, and another which answers within a
  // kind do. A single one would mostly learn the first, which says little about a new kind.
  std::vector<std::vector<double>> targets_for(Stage stage,
                                               std::span<const std::size_t> members) const {
    struct Sum {
      double misses = 0;
      double count = 0;
    };
    std::map<std::uint32_t, Sum> kinds;
    std::vector<double> within;
    for (const std::size_t index : members) {
      const Sample& sample = samples_[index];
      within.push_back((sample.is_wrong ? 1 : 0) -
                       double{probability_of(base_odds(stage, sample))});
      kinds[sample.kind].misses += within.back();
      ++kinds[sample.kind].count;
    }
    if (kinds.size() == 1) return {within};
    std::vector<double> between;
    for (std::size_t row = 0; row < members.size(); ++row) {
      const Sum& kind = kinds[samples_[members[row]].kind];
      within[row] -= between.emplace_back(kind.misses / kind.count);
    }
    // Where the kinds are the labels themselves, nothing is left to learn within them.
    if (std::ranges::count(within, 0.0) == std::ssize(within)) return {between};
    return {between, within};
  }

  Status add_probes(Stage stage, std::span<const std::size_t> members, const Progress& progress) {
    Rows rows;
    for (const std::size_t index : members) rows.push_back(samples_[index].states_at(stage));
    SEDUM_ASSIGN(std::vector<Ridge> fits,
                 fit_ridge(std::move(rows), targets_for(stage, members), progress));
    for (Ridge& fit : fits) {
      Fitted& fitted =
          fitted_.emplace_back(Fitted{result_.probes.size(), std::vector<float>(samples_.size())});
      for (std::size_t row = 0; row < members.size(); ++row)
        fitted.left_out[members[row]] = fit.left_out[row];
      result_.probes.push_back({stage, std::move(fit.linear)});
    }
    return {};
  }

  // The columns are the features, and then the new probes' scores.
  void add_odds(Stage stage, std::span<const std::size_t> members) {
    std::vector<Fitted> used = fitted_;
    std::erase_if(
        used, [&](const Fitted& each) { return !weighs(stage, result_.probes[each.probe].reads); });
    Rows rows;
    std::vector<bool> labels;
    std::vector<float> offsets;
    for (const std::size_t index : members) {
      const Sample& sample = samples_[index];
      auto& row = rows.emplace_back(sample.features[stage].begin(), sample.features[stage].end());
      for (const Fitted& each : used) row.push_back(each.left_out[index]);
      labels.push_back(sample.is_wrong);
      offsets.push_back(base_odds(stage, sample));
    }
    const Linear odds = fit_odds(std::move(rows), labels, offsets);
    Linear& total = result_.odds[stage];
    total.weights.resize(kFeatures.size());
    total.bias += odds.bias;
    for (std::size_t column = 0; column < kFeatures.size(); ++column)
      total.weights[column] += odds.weights[column];
    for (std::size_t column = 0; column < used.size(); ++column)
      result_.probes[used[column].probe].weights[stage] = odds.weights[kFeatures.size() + column];
  }

  std::span<const Sample> samples_;
  const Calibration* base_;
  Calibration result_;
  std::vector<Fitted> fitted_;
};

}  // namespace

Result<Calibration> fit_calibration(std::span<const Sample> samples, const Calibration* base,
                                    const Progress& progress) {
  Fit fit(samples, base);
  for (const Stage stage : {kPrompt, kOpening, kWhole, kCall})
    SEDUM_TRY(fit.add_stage(stage, progress));
  return fit.take();
}

std::uint64_t fitting_bytes(const ModelSpec& spec, std::size_t samples) {
  return ridge_fitting_bytes(samples, kProbedLayers * spec.hidden_size());
}

}  // namespace sedum::router
