#include "runtime/accelerator_cache.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "platform/folder.h"

namespace sedum {
namespace {

constexpr std::uint64_t kMaxMeasurementBytes = 1 << 20;

Json read_object(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxMeasurementBytes);
  const Result<Json> json = text.ok() ? parse_json(*text) : text.error();
  return json.ok() && json->is_object() ? *json : Json::object();
}

// A model's folder has a marker, which is written again at each use. Nothing else is removed.
constexpr std::string_view kUseMarker = "last-used-by-sedum";

Status keep_latest(const std::string& folder, std::size_t most) {
  SEDUM_ASSIGN(const std::vector<std::string> names, list_folder(folder));
  std::multimap<std::int64_t, std::string> by_use;
  for (const std::string& name : names) {
    const PathStatus marker = path_status(formatted("{}/{}/{}", folder, name, kUseMarker));
    if (marker.kind == PathKind::kFile) by_use.emplace(marker.modified, name);
  }
  for (; by_use.size() > most; by_use.erase(by_use.begin()))
    SEDUM_TRY(remove_tree(formatted("{}/{}", folder, by_use.begin()->second)));
  return {};
}

}  // namespace

AcceleratorCache::AcceleratorCache(std::string folder, std::uint64_t model, std::string conditions)
    : folder_(std::move(folder)),
      model_(formatted("{:016x}", model)),
      conditions_(std::move(conditions)) {}

std::string AcceleratorCache::measurements_path() const {
  return formatted("{}/measured/{}.json", folder_, model_);
}

Measurements AcceleratorCache::measurements() const {
  if (folder_.empty()) return {};
  const Json stored = read_object(measurements_path()).value(conditions_, Json::object());
  Measurements found;
  try {
    for (const auto& [name, each] : stored.items())
      found[name] = {each.at("seconds"), each.at("device")};
  } catch (const Json::exception&) {
    return {};
  }
  return found;
}

Status AcceleratorCache::store(const Measurements& measurements) const {
  if (folder_.empty()) {
    return fail(ErrorKind::kNotFound,
                "there is no folder to keep measurements in; give a cache folder, or set "
                "SEDUM_HOME");
  }
  Json all = read_object(measurements_path());
  all[conditions_] = Json::object();
  for (const auto& [name, each] : measurements)
    all[conditions_][name] = {{"seconds", each.seconds}, {"device", each.device}};
  SEDUM_TRY(make_folders(folder_ + "/measured"));
  return replace_file(measurements_path(), bytes_of(dump_json(all)));
}

std::string AcceleratorCache::compiled_folder() const {
  if (folder_.empty()) return {};
  std::string folder = formatted("{}/compiled/{}", folder_, model_);
  const bool is_ready = make_folders(folder).ok() &&
                        replace_file(formatted("{}/{}", folder, kUseMarker), {}).ok() &&
                        keep_latest(folder_ + "/compiled", kCompiledModels).ok();
  return is_ready ? folder : std::string();
}

}  // namespace sedum
