#include "router/router.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "platform/folder.h"
#include "router/observe.h"
#include "runtime/session.h"

namespace sedum::router {
namespace {

constexpr std::string_view kRequests =
#include "requests.inc"
    ;
// System prompts, earlier turns and tools that requests are put among, so that the probe learns to
// look past them.
constexpr std::string_view kSettings =
#include "settings.inc"
    ;

// The requests have no answers to learn the weight of uncertainty from. So a reply that is one
// standard deviation more surprising than the model's easy ones just has these log-odds added.
constexpr float kOddsForSurprise = 0.75F;
constexpr std::size_t kMeanSurprise = 1;
static_assert(kFeatures[kMeanSurprise] == "mean_surprise");

// Those of one setting are together, so that it is computed once.
std::vector<std::string> built_in_requests(std::vector<bool>& needs_cloud) {
  const Json lists = parse_trusted_json(kRequests);
  const Json settings = parse_trusted_json(kSettings);
  std::vector<std::string> requests;
  for (std::size_t setting = 0; setting < settings.size(); ++setting) {
    for (const auto& [place, prompts] : lists.items()) {
      for (std::size_t index = setting; index < prompts.size(); index += settings.size()) {
        Json request = settings[setting];
        request["messages"].push_back({{"role", "user"}, {"content", prompts[index]}});
        request["max_tokens"] = place == "cloud" || request.contains("tools") ? 0 : kHeldTokens;
        requests.push_back(dump_json(request));
        needs_cloud.push_back(place == "cloud");
      }
    }
  }
  return requests;
}

Linear with_surprise(Linear odds, const std::vector<float>& usual_surprises) {
  const auto count = static_cast<float>(std::max<std::size_t>(usual_surprises.size(), 1));
  float mean = 0;
  float variance = 0.01F;  // For a model that is always as sure.
  for (const float surprise : usual_surprises) mean += surprise / count;
  for (const float surprise : usual_surprises)
    variance += (surprise - mean) * (surprise - mean) / count;
  odds.weights[kMeanSurprise] = kOddsForSurprise / std::sqrt(variance);
  odds.bias -= mean * odds.weights[kMeanSurprise];
  return odds;
}

// Changes with the requests, so that a release with better ones fits again.
std::string default_kind() {
  return formatted("default-{:08x}",
                   (checksum(bytes_of(kRequests)) ^ checksum(bytes_of(kSettings))) >> 32);
}

// The calibration that a model has before an app gives it one. It is fitted to built-in requests,
// which are model-labelled by whether a small model should take them.
Result<Calibration> fit_default(const std::shared_ptr<Executor>& executor,
                                const Progress& progress) {
  std::vector<bool> all_labels;
  const std::vector<std::string> requests = built_in_requests(all_labels);
  const ObservingSize size{
      .count = requests.size(), .fitted = requests.size(), .max_tokens = kHeldTokens};
  SEDUM_ASSIGN(const Reservation room, Reservation::of(observing_bytes(executor->model(), size)));
  SEDUM_ASSIGN(const std::vector<Observation> observations, observe(executor, requests, progress));

  Rows inputs;
  std::vector<bool> labels;
  std::vector<float> surprises;
  for (std::size_t index = 0; index < observations.size(); ++index) {
    const auto& [evidence, reply, error] = observations[index];
    // A template may refuse a setting, but the first has only the request.
    if (error && (index == 0 || error->kind != ErrorKind::kInvalidArgument)) {
      return about("the router cannot be set up", *error);
    }
    if (error) continue;
    inputs.push_back(probe_input(evidence));
    labels.push_back(all_labels[index]);
    if (!evidence.uncertainties.empty())
      surprises.push_back(features_at(kOpening, 0, evidence)[kMeanSurprise]);
  }

  Probe probe = fit_probe(std::move(inputs), labels);
  Rows scores;
  for (const float score : probe.left_out) scores.push_back(features_at(kPrompt, score, {}));
  const Linear odds = fit_odds(std::move(scores), labels);
  const Linear later_odds = with_surprise(odds, surprises);
  return Calibration{.model = identity_of(executor->model()),
                     .is_default = true,
                     .probe = std::move(probe.linear),
                     .odds = {odds, later_odds, later_odds}};
}

Result<Calibration> find_or_fit(const std::string& folder,
                                const std::shared_ptr<Executor>& executor,
                                const Progress& progress) {
  if (folder.empty()) return fit_default(executor, progress);
  const std::string fitted = calibration_path(folder, executor->model());
  if (path_status(fitted).kind != PathKind::kMissing)
    return Calibration::load(fitted, executor->model());

  // The default can always be made again, so its file is only a cache.
  const std::string path = calibration_path(folder, executor->model(), default_kind());
  if (Result<Calibration> kept = Calibration::load(path, executor->model()); kept.ok()) return kept;
  SEDUM_ASSIGN(Calibration calibration, fit_default(executor, progress));
  if (const Status saved = calibration.save(path); !saved.ok()) {
    SEDUM_TRY(report(progress, "note",
                     "The router will be fitted again next time: " + saved.error().message, 0, 0));
  }
  return calibration;
}

}  // namespace

Status Router::prepare(const std::shared_ptr<Executor>& executor, const std::string& path,
                       const Progress& progress) {
  SEDUM_TRY(Session::create(executor, 0));  // This refuses a model that cannot chat.
  const std::lock_guard one_at_a_time(preparing_);
  SEDUM_ASSIGN(Calibration calibration, path.empty() ? find_or_fit(folder_, executor, progress)
                                                     : Calibration::load(path, executor->model()));
  const std::lock_guard lock(mutex_);
  calibrations_[executor->model().file().identity()] =
      std::make_shared<Calibration>(std::move(calibration));
  return {};
}

std::shared_ptr<const Calibration> Router::calibration_of(const Model& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = calibrations_.find(model.file().identity());
  return found == calibrations_.end() ? nullptr : found->second;
}

}  // namespace sedum::router
