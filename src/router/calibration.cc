#include "router/calibration.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "platform/folder.h"
#include "platform/path.h"

namespace sedum::router {
namespace {

constexpr std::string_view kFormat = "sedum-calibration";
constexpr int kVersion = 2;
constexpr std::uint64_t kMaxFileBytes = 16 << 20;
constexpr std::size_t kMostOpeningTokens = 1024;

// Version 1 has one probe, whose weight is among each stage's features, and no stage for calls.
Json from_version_1(Json file) {
  Json probe = file.at("probe");
  probe["reads"] = kStageNames[kPrompt];
  const Json whole = file.at("odds").at(kStageNames[kWhole]);
  file["odds"][kStageNames[kCall]] = whole;
  for (const char* stage : kStageNames)
    probe["odds"][stage] = file["odds"].at(stage).value("probe", 0.0F);
  file["probes"] = Json::array({std::move(probe)});
  file["provisional"] = Json(file.at("default"));
  file["opening_tokens"] = 8;
  return file;
}

Result<Calibration> read_calibration(Json file) {
  if (file.at("format") != kFormat) return fail(ErrorKind::kCorrupt, "it is not a calibration");
  if (file.at("version") == 1) {
    file = from_version_1(std::move(file));
  } else if (file["version"] != kVersion) {
    return fail(ErrorKind::kUnsupported, "its version is {:.20}; update Sedum",
                dump_json(file["version"]));
  }
  Calibration calibration{.model = file.at("model"),
                          .is_provisional = file.at("provisional"),
                          .examples = file.value("examples", std::size_t{0}),
                          .base = file.value("base", ""),
                          .opening_tokens = file.at("opening_tokens"),
                          .opening_threshold = file.at("thresholds").at("opening"),
                          .whole_threshold = file.at("thresholds").at("whole")};
  if (calibration.opening_tokens == 0 || calibration.opening_tokens > kMostOpeningTokens)
    return fail(ErrorKind::kCorrupt, "its `opening_tokens` is out of range");
  for (std::size_t stage = 0; stage < kStages; ++stage) {
    const Json& odds = file.at("odds").at(kStageNames[stage]);
    calibration.odds[stage].bias = odds.at("bias");
    for (const char* name : kFeatures)
      calibration.odds[stage].weights.push_back(odds.value(name, 0.0F));
  }
  for (const Json& given : file.at("probes")) {
    const auto reads = std::ranges::find(kStageNames, given.at("reads").get<std::string>());
    if (reads == kStageNames.end()) return fail(ErrorKind::kCorrupt, "a probe reads no stage");
    Probe& probe = calibration.probes.emplace_back(Probe{
        static_cast<Stage>(reads - kStageNames.begin()), {given.at("weights"), given.at("bias")}});
    for (std::size_t stage = 0; stage < kStages; ++stage)
      probe.weights[stage] = given.at("odds").value(kStageNames[stage], 0.0F);
  }
  return calibration;
}

Error fitted_to_another(const std::string& name, const Model& model) {
  return fail(ErrorKind::kInvalidArgument,
              "{} was fitted to another model, or another conversion of it, than {}", name,
              model.file().name());
}

}  // namespace

float Calibration::log_odds(Stage stage, const Sample& sample) const {
  float total = odds[stage](sample.features[stage]);
  for (const Probe& probe : probes) {
    if (probe.weights[stage] != 0 && sample.has(probe.reads))
      total += probe.weights[stage] * probe.linear(sample.states_at(probe.reads));
  }
  return total;
}

bool Calibration::checks_calls() const {
  return std::ranges::count(probes, kCall, &Probe::reads) > 0;
}

Result<Calibration> Calibration::parse(std::string_view text, const std::string& name,
                                       const Model& model) {
  Result<Json> file = parse_json(text);
  if (!file.ok())
    return fail(ErrorKind::kCorrupt, "{} is not a calibration: {}", name, file.error().message);
  try {
    Result<Calibration> calibration = read_calibration(*std::move(file));
    if (!calibration.ok()) return about(name, calibration.error());
    const auto fits = [&](const Probe& probe) {
      return probe.linear.weights.size() == kProbedLayers * model.spec().hidden_size();
    };
    if (!std::ranges::all_of(calibration->probes, fits)) return fitted_to_another(name, model);
    return calibration;
  } catch (const Json::exception& exception) {
    return fail(ErrorKind::kCorrupt, "{} is not a whole calibration ({})", name, exception.what());
  }
}

Result<Calibration> Calibration::load(const std::string& path, const Model& model) {
  SEDUM_ASSIGN(const std::string text, read_file(path, kMaxFileBytes));
  SEDUM_ASSIGN(Calibration calibration, parse(text, path, model));
  if (calibration.model != identity_of(model)) return fitted_to_another(path, model);
  return calibration;
}

std::string Calibration::text() const {
  Json file{{"format", kFormat},
            {"version", kVersion},
            {"model", model},
            {"provisional", is_provisional},
            {"examples", examples},
            {"opening_tokens", opening_tokens},
            {"thresholds", {{"opening", opening_threshold}, {"whole", whole_threshold}}}};
  if (!base.empty()) file["base"] = base;
  for (std::size_t stage = 0; stage < kStages; ++stage) {
    Json& weights = file["odds"][kStageNames[stage]] = {{"bias", odds[stage].bias}};
    for (std::size_t index = 0; index < kFeatures.size(); ++index)
      weights[kFeatures[index]] = odds[stage].weights[index];
  }
  Json& all = file["probes"] = Json::array();
  for (const Probe& probe : probes) {
    Json weights;
    for (std::size_t stage = 0; stage < kStages; ++stage)
      weights[kStageNames[stage]] = probe.weights[stage];
    all.push_back({{"reads", kStageNames[probe.reads]},
                   {"odds", std::move(weights)},
                   {"bias", probe.linear.bias},
                   {"weights", probe.linear.weights}});
  }
  return dump_json(file) + '\n';
}

std::string Calibration::fingerprint() const {
  return formatted("{:016x}", checksum(bytes_of(text())));
}

Status Calibration::save(const std::string& path) const {
  SEDUM_TRY(make_folders(folder_of(path), FileAccess::kOwner));
  return replace_file(path, bytes_of(text()), FileAccess::kOwner);
}

std::string identity_of(const Model& model) {
  return formatted("{:016x}", model.file().identity());
}

}  // namespace sedum::router
