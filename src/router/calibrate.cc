#include "router/calibrate.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/checksum.h"
#include "chat/openai.h"
#include "chat/prepared_request.h"
#include "router/calibration_files.h"
#include "router/default_fit.h"
#include "router/fit.h"
#include "router/metrics.h"
#include "router/observe.h"
#include "runtime/session.h"

namespace sedum::router {
namespace {

constexpr std::size_t kLeastExamples = 20;
constexpr std::size_t kHeldOutInTen = 3;
constexpr std::size_t kCurveSteps = 20;
// The two decisions, by whether the request has `restart`.
constexpr bool kBeforeText = false;
constexpr bool kWholeAnswer = true;

struct Item {
  const Example* example;
  Observation* observation;
  bool is_wrong;

  const Sample& sample() const { return observation->sample; }
};

// Right and wrong answers are each dealt out in the order of their requests' hashes. So the split
// does not depend on the order of the file, and a repeated request is never on both sides.
std::pair<std::vector<Item>, std::vector<Item>> split(std::vector<Item> items) {
  std::set<std::string_view> ever_wrong;
  for (const Item& item : items) {
    if (item.is_wrong) ever_wrong.insert(item.example->request);
  }
  const auto key = [&](const Item& item) {
    const std::string& request = item.example->request;
    return std::pair(ever_wrong.contains(request), checksum(bytes_of(request)));
  };
  std::ranges::stable_sort(items, {}, key);
  std::pair<std::vector<Item>, std::vector<Item>> sides;
  std::size_t dealt = 0;
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (index > 0 && key(items[index]) != key(items[index - 1])) ++dealt;
    (dealt * kHeldOutInTen % 10 < 10 - kHeldOutInTen ? sides.first : sides.second)
        .push_back(items[index]);
  }
  return sides;
}

template <typename Score>
std::vector<Outcome> outcomes_of(const std::vector<Item>& items, const Score& score) {
  std::vector<Outcome> outcomes;
  outcomes.reserve(items.size());
  for (const Item& item : items) {
    outcomes.push_back(
        {static_cast<float>(score(item)), item.is_wrong, item.example->cloud_is_right});
  }
  return outcomes;
}

// The stage that has the last word, as in a routed reply.
Stage deciding_stage(const Item& item, bool may_restart) {
  if (!may_restart && item.observation->opens_with_reasoning) return kPrompt;
  const Sample& sample = item.sample();
  const bool is_seen_whole = may_restart || sample.is_short || sample.has(kCall);
  return is_seen_whole ? sample.last_stage() : kOpening;
}

// A request leaves at the first stage whose score reaches the threshold, so the highest decides.
float highest_score(const Calibration& calibration, bool may_restart, const Item& item) {
  const Sample& sample = item.sample();
  const auto early = [&](Stage stage) {
    return calibration.log_odds(stage, sample) - calibration.caution();
  };
  const float last = calibration.log_odds(deciding_stage(item, may_restart), sample);
  const bool has_opening = deciding_stage(item, /*may_restart=*/false) == kOpening;
  return std::max({early(kPrompt), has_opening ? early(kOpening) : last, last});
}

double mean_entropy(const Item& item) { return item.observation->entropy; }

// An error rate that cannot be reached gets the nearest that can.
float threshold_meeting(const CalibrateOptions& options, const std::vector<Outcome>& outcomes) {
  if (options.cloud_share) {
    return threshold_for(outcomes,
                         std::lround(*options.cloud_share * static_cast<double>(outcomes.size())));
  }
  if (!options.error_rate) return 0;
  const std::vector<double> accuracies = accuracy_by_count(outcomes);
  const double goal = std::min(1 - *options.error_rate - 1e-9, std::ranges::max(accuracies));
  const auto first = std::ranges::find_if(accuracies, [&](double found) { return found >= goal; });
  return threshold_for(outcomes, first - accuracies.begin());
}

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

// Sets the threshold of one of the two decisions, and says how it does.
Json choose_threshold(bool may_restart, const std::vector<Item>& held_out,
                      const CalibrateOptions& options, Calibration& calibration) {
  const auto outcomes = outcomes_of(
      held_out, [&](const Item& item) { return highest_score(calibration, may_restart, item); });
  const auto stated = outcomes_of(held_out, [&](const Item& item) {
    return calibration.log_odds(deciding_stage(item, may_restart), item.sample());
  });
  const float threshold = threshold_meeting(options, outcomes);
  (may_restart ? calibration.whole_threshold : calibration.opening_threshold) = threshold;
  const auto sent =
      std::ranges::count_if(outcomes, [&](const Outcome& each) { return each.score >= threshold; });
  return {{"auroc", or_null(auroc(outcomes))},
          {"calibration_error", calibration_error(stated)},
          {"threshold", probability_of(threshold)},
          {"cloud_share", static_cast<double>(sent) / static_cast<double>(outcomes.size())},
          {"accuracy", accuracy_by_count(outcomes)[sent]}};
}

Json curve_of(const Calibration& calibration, const std::vector<Item>& items) {
  const auto along = [&](const auto& score) {
    return accuracy_by_count(outcomes_of(items, score));
  };
  const auto before_text =
      along([&](const Item& item) { return highest_score(calibration, kBeforeText, item); });
  const auto whole =
      along([&](const Item& item) { return highest_score(calibration, kWholeAnswer, item); });
  const auto oracle = along([](const Item& item) {
    return (item.example->cloud_is_right ? 1 : 0) - (item.is_wrong ? 0 : 1);
  });
  Json curve = Json::array();
  for (std::size_t step = 0; step <= kCurveSteps; ++step) {
    const std::size_t count = (items.size() * step + kCurveSteps / 2) / kCurveSteps;
    const double share = static_cast<double>(count) / static_cast<double>(items.size());
    curve.push_back({{"cloud_share", share},
                     {"before_text", before_text[count]},
                     {"whole_answer", whole[count]},
                     {"random", std::lerp(oracle.front(), oracle.back(), share)},
                     {"oracle", oracle[count]}});
  }
  return curve;
}

Json scores_of(const Item& item, const Calibration& calibration) {
  return {{"id", item.example->name},
          {"wrong", item.is_wrong},
          {"before_text", probability_of(highest_score(calibration, kBeforeText, item))},
          {"whole_answer", probability_of(highest_score(calibration, kWholeAnswer, item))}};
}

Json evaluate(const std::vector<Item>& held_out, const CalibrateOptions& options,
              Calibration& calibration) {
  const auto of_prompt = [&](const Item& item) {
    return calibration.log_odds(kPrompt, item.sample());
  };
  Json report = choose_threshold(kBeforeText, held_out, options, calibration);
  report["whole_answer"] = choose_threshold(kWholeAnswer, held_out, options, calibration);
  report["probe_auroc"] = or_null(auroc(outcomes_of(held_out, of_prompt)));
  report["entropy_auroc"] = or_null(auroc(outcomes_of(held_out, mean_entropy)));
  report["curve"] = curve_of(calibration, held_out);
  for (const Item& item : held_out) {
    Json entry = scores_of(item, calibration);
    entry.update({{"reply", item.observation->reply},
                  {"probe", of_prompt(item)},
                  {"entropy", mean_entropy(item)}});
    report["held_out"].push_back(std::move(entry));
  }
  return report;
}

// How the calibration that the model had does, on all the examples.
Json evaluate_base(const std::vector<Item>& items, const Calibration& base) {
  const auto stated = outcomes_of(items, [&](const Item& item) {
    return base.log_odds(item.sample().last_stage(), item.sample());
  });
  Json report{{"auroc", or_null(auroc(stated))}, {"calibration_error", calibration_error(stated)}};
  for (const Item& item : items) report["items"].push_back(scores_of(item, base));
  return report;
}

// Answering may take an hour, so all that could fail afterwards is tried first.
Status limit_and_check(std::vector<Example>& examples, const Model& model,
                       const CalibrateOptions& options) {
  if (examples.size() < kLeastExamples) {
    return fail(ErrorKind::kInvalidArgument,
                "there are {} examples; it takes {}, and hundreds to do well", examples.size(),
                kLeastExamples);
  }
  const std::size_t context = model.spec().default_context();
  for (Example& example : examples) {
    Json request = parse_trusted_json(example.request);
    if (const Json own = request.value("max_tokens", Json());
        own.is_null() || own > options.max_tokens)
      request["max_tokens"] = options.max_tokens;
    const std::string& text = example.request = dump_json(request);
    const auto read = read_request(text, measure_request(text), model);
    const Result<PreparedRequest> prepared =
        read.ok() ? prepare_request(**read, model, {}, {.context = context}) : read.error();
    if (!prepared.ok()) return about(example.name, prepared.error());
    if (const std::size_t length = prepared->prompt.length(); length > context) {
      Error error = fail(ErrorKind::kContextFull, "{} has {} tokens, but the context holds {}",
                         example.name, length, context);
      error.prompt_tokens = length;
      return error;
    }
  }
  return check_destination(options.path, model);
}

// What the model has already. A fit to few examples then only corrects that.
Result<std::optional<Calibration>> base_for(const std::shared_ptr<Executor>& executor,
                                            const std::string& folder) {
  SEDUM_ASSIGN(std::optional<Calibration> base, shipped_calibration(executor->model()));
  if (!base) base = DefaultFit(executor, folder).stored();
  if (base && (base->is_provisional || base->opening_tokens != kOpeningTokens)) base.reset();
  return base;
}

}  // namespace

Result<Json> calibrate(const std::shared_ptr<Executor>& executor, std::string_view text,
                       const CalibrateOptions& options) {
  SEDUM_TRY(Session::create(executor, 0));  // This refuses a model that cannot chat.
  const Model& model = executor->model();
  // Each example is kept as a request, and as a question.
  constexpr std::size_t kCopiesOfExamples = 5;
  SEDUM_ASSIGN(Reservation room, Reservation::of(kCopiesOfExamples * text.size()));
  SEDUM_ASSIGN(std::vector<Example> examples, read_examples(text));
  // Before the first reply, so that a ceiling does not refuse an hour's work at its end.
  const auto make_room = [&](std::size_t fitted) {
    return room.grow_to(kCopiesOfExamples * text.size() +
                        examples.size() * observation_bytes(model, options.max_tokens) +
                        fitting_bytes(model.spec(), fitted));
  };
  SEDUM_TRY(make_room(examples.size() - examples.size() * kHeldOutInTen / 10));
  SEDUM_TRY(limit_and_check(examples, model, options));
  SEDUM_ASSIGN(const std::optional<Calibration> base, base_for(executor, options.folder));
  std::vector<std::optional<Observation>> observations(examples.size());
  SEDUM_TRY(Observer(executor).observe(examples, observations, options.progress));

  std::vector<Item> items;
  for (std::size_t index = 0; index < examples.size(); ++index) {
    Observation& observation = *observations[index];
    if (observation.error) return about(examples[index].name, *observation.error);
    items.push_back({&examples[index], &observation, observation.sample.is_wrong});
  }
  const auto [fitted, held_out] = split(items);
  for (const std::vector<Item>* side : {&fitted, &held_out}) {
    const auto wrong = std::ranges::count(*side, true, &Item::is_wrong);
    if (wrong > 0 && wrong < std::ssize(*side)) continue;
    return fail(
        ErrorKind::kInvalidArgument,
        "the device is wrong on {} of {} examples; it takes several different ones of each kind",
        std::ranges::count(items, true, &Item::is_wrong), items.size());
  }

  // Repeated requests stay together, which may have made this side the larger.
  SEDUM_TRY(make_room(fitted.size()));
  Json report{{"path", options.path}, {"examples", examples.size()}};
  if (base) report["before"] = evaluate_base(items, *base);
  std::vector<Sample> samples;
  for (const Item& item : fitted) samples.push_back(std::move(item.observation->sample));
  SEDUM_ASSIGN(Calibration calibration,
               fit_calibration(samples, base ? &*base : nullptr, options.progress));
  calibration.model = identity_of(model);
  report.update(evaluate(held_out, options, calibration));
  SEDUM_TRY(write_calibration(calibration, model, options.path));
  return report;
}

Result<Json> calibrate_by_default(const std::shared_ptr<Executor>& executor,
                                  const CalibrateOptions& options) {
  SEDUM_TRY(Session::create(executor, 0));
  const Model& model = executor->model();
  if (options.cloud_share || options.error_rate)
    return fail(ErrorKind::kInvalidArgument, "a cloud share or an error rate needs examples");
  DefaultFit fit(executor, options.folder);
  const std::string path = options.path.empty() ? fit.result_path() : options.path;
  if (!options.path.empty()) SEDUM_TRY(check_destination(path, model));
  SEDUM_ASSIGN(const Calibration calibration,
               fit.reach(DefaultFit::Goal::kCalibration, options.progress));
  SEDUM_TRY(write_calibration(calibration, model, path));
  return Json{{"path", path}, {"examples", calibration.examples}};
}

}  // namespace sedum::router
