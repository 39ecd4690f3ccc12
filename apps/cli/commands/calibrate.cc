#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.h"
#include "input.h"
#include "loading.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

std::string read_examples(const std::vector<std::string>& paths) {
  std::string all;
  for (const std::string& path : paths) {
    all += read_text_file(path);
    if (!all.ends_with('\n')) all += '\n';
  }
  return all;
}

// Accuracy upwards, and the cloud's share to the right. Later lines are drawn over earlier ones.
std::string chart_of(const std::vector<AccuracyPoint>& curve) {
  constexpr int kHeight = 16;
  constexpr std::size_t kColumnsInStep = 3;
  constexpr std::pair<double AccuracyPoint::*, char> kLines[] = {
      {&AccuracyPoint::random, '.'},
      {&AccuracyPoint::oracle, 'o'},
      {&AccuracyPoint::whole_answer, '+'},
      {&AccuracyPoint::before_text, '#'}};
  double lowest = 1;
  for (const AccuracyPoint& point : curve) {
    for (const auto& [line, mark] : kLines) lowest = std::min(lowest, point.*line);
  }
  lowest = std::min(std::floor(lowest * 10) / 10, 0.9);

  const std::size_t width = (curve.size() - 1) * kColumnsInStep + 1;
  std::vector<std::string> rows(kHeight + 1, std::string(width, ' '));
  for (const auto& [line, mark] : kLines) {
    for (std::size_t step = 0; step < curve.size(); ++step) {
      const double depth = (1 - curve[step].*line) / (1 - lowest);
      rows[std::lround(depth * kHeight)][step * kColumnsInStep] = mark;
    }
  }
  std::string chart = "Accuracy\n";
  for (int row = 0; row <= kHeight; ++row) {
    const double percent = 100 * (1 - (1 - lowest) * row / kHeight);
    rows[row].erase(rows[row].find_last_not_of(' ') + 1);
    chart +=
        fmt::format("{:>5} |{}\n", row % 4 == 0 ? fmt::format("{:.0f}%", percent) : "", rows[row]);
  }
  return chart +
         fmt::format("      +{:-<{}}\n       0%{:^{}}100%\n", "", width, "sent to the cloud",
                     width - 6) +
         "       # before any text   + whole answer   . random   o oracle\n";
}

void print_report(const CalibrationReport& report) {
  const auto print_row = [](const char* name, const DecisionQuality& decision) {
    print(fmt::format("{:<17}{:>6.3f}{:>19.3f}{:>11.3f}{:>12.0f}%{:>9.0f}%\n", name, decision.auroc,
                      decision.calibration_error, decision.threshold, 100 * decision.cloud_share,
                      100 * decision.accuracy));
  };
  print(fmt::format("On the {} of {} examples that were held out:\n\n", report.held_out.size(),
                    report.examples));
  print("DECISION          AUROC  CALIBRATION ERROR  THRESHOLD  CLOUD SHARE  ACCURACY\n");
  print_row("Before any text", report);
  print_row("Whole answer", report.whole_answer);
  print(fmt::format("The probe alone has an AUROC of {:.3f}, and mean token entropy {:.3f}.\n\n",
                    report.probe_auroc, report.entropy_auroc));
  print(chart_of(report.curve));
}

void note_written(const std::string& path, const CalibrateCommand& options) {
  const char* in_store =
      options.data_paths.empty()
          ? "Routing uses it for this model, unless that has another calibration."
          : "Routing uses it for this model from now on.";
  const char* advice = options.destination.empty() ? in_store
                       : path.ends_with(".sedum")  ? "Use it in place of the model."
                                                   : "Use it with --calibration.";
  print_note(escape_controls(fmt::format("Wrote {}. {}\n", path, advice)));
}

void calibrate_by_default(const CalibrateCommand& options) {
  const LoadedModel loaded = load_model(options.model);
  Json result;
  with_progress([&](const ProgressCallback& progress) {
    result = Json::parse(
        sedum::calibrate(loaded.model, {},
                         {.path = options.destination, .progress = progress, .is_built_in = true}));
  });
  if (options.json) print_json(result);
  note_written(result["path"], options);
}

}  // namespace

void calibrate(const CalibrateCommand& options) {
  if (options.data_paths.empty()) return calibrate_by_default(options);
  const std::string examples = read_examples(options.data_paths);
  const LoadedModel loaded = load_model(options.model);
  WithJson<CalibrationReport> report;
  with_progress([&](const ProgressCallback& progress) {
    report = parse<WithJson<CalibrationReport>>(
        sedum::calibrate(loaded.model, examples,
                         {.path = options.destination,
                          .goal = options.cloud_share  ? SEDUM_GOAL_CLOUD_SHARE
                                  : options.error_rate ? SEDUM_GOAL_ERROR_RATE
                                                       : SEDUM_GOAL_EVEN_ODDS,
                          .target = options.cloud_share.value_or(options.error_rate.value_or(0)),
                          .max_tokens = options.max_tokens,
                          .progress = progress}));
  });
  options.json ? print_json(report.json) : print_report(report);

  const double error_rate = 1 - report.accuracy;
  if (options.error_rate && error_rate > *options.error_rate + 1e-6) {
    print_note(fmt::format(
        "No threshold reaches that error rate. This one gives the least, {:.3f}.\n", error_rate));
  }
  note_written(report.path, options);
}

}  // namespace sedum::cli
