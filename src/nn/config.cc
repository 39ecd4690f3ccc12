#include "nn/config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sedum {

Config::Config(const Json& json) : json_(&json), error_(std::make_shared<std::optional<Error>>()) {}

Config Config::with_defaults(std::string_view defaults) const {
  Config config = *this;
  config.defaults_ = std::make_shared<const Json>(parse_trusted_json(defaults));
  config.reads_defaults_ = true;
  return config;
}

void Config::note(Error error) const {
  if (!*error_) *error_ = std::move(error);
}

void Config::mistyped(const std::string& key, const std::string& wanted) const {
  note(fail(ErrorKind::kCorrupt, "`{}` must be {}, not {:.40}", key, wanted,
            dump_json(*find(key, true))));
}

void Config::refuse(const std::string& feature) const {
  note(fail(ErrorKind::kUnsupported, "{} is not supported", feature));
}

Status Config::status() const { return *error_ ? Status(**error_) : Status(); }

const Json* Config::find(const std::string& key, bool required) const {
  for (const Json* object : {json_, reads_defaults_ ? defaults_.get() : nullptr}) {
    if (object == nullptr) continue;
    const auto found = object->find(key);
    if (found == object->end()) continue;
    if (!found->is_null()) return &*found;
    break;
  }
  if (required) note(fail(ErrorKind::kCorrupt, "`{}` is missing", key));
  return nullptr;
}

bool Config::has(const std::string& key) const { return find(key, false) != nullptr; }

std::size_t Config::size(const std::string& key) const { return size(key, Size()); }

std::size_t Config::size(const std::string& key, const Size& rule) const {
  const Json* value = find(key, !rule.fallback);
  if (value == nullptr) return rule.fallback.value_or(rule.least);
  if (value->is_number_unsigned() && *value >= rule.least && *value <= rule.most) {
    return *value;
  }
  mistyped(key, formatted("a whole number from {} to {}", rule.least, rule.most));
  return rule.least;
}

float Config::number(const std::string& key, std::optional<float> fallback) const {
  const Json* value = find(key, !fallback);
  if (value == nullptr) return fallback.value_or(1);
  if (value->is_number() && *value > 1e-30 && *value < 1e30) return *value;
  mistyped(key, "a number above zero");
  return 1;
}

float Config::number_or_zero(const std::string& key) const {
  const Json* value = find(key, false);
  return value == nullptr || *value == 0 ? 0 : number(key);
}

bool Config::flag(const std::string& key, bool fallback) const {
  const Json* value = find(key, false);
  if (value == nullptr) return fallback;
  if (value->is_boolean()) return *value;
  mistyped(key, "true or false");
  return fallback;
}

std::string Config::text(const std::string& key, std::optional<std::string> fallback) const {
  const Json* value = find(key, !fallback);
  if (value != nullptr && value->is_string()) return *value;
  if (value != nullptr) mistyped(key, "a string");
  return std::move(fallback).value_or("");
}

std::vector<float> Config::numbers(const std::string& key) const {
  const Json* value = find(key, false);
  if (value == nullptr) return {};
  const auto usable = [](const Json& item) { return item.is_number() && item >= 0 && item < 1e38; };
  if (value->is_array() && std::ranges::all_of(*value, usable)) return *value;
  mistyped(key, "an array of numbers");
  return {};
}

std::vector<std::string> Config::texts(const std::string& key) const {
  const Json* value = find(key, false);
  if (value == nullptr) return {};
  if (value->is_array() && std::ranges::all_of(*value, &Json::is_string)) return *value;
  mistyped(key, "an array of strings");
  return {};
}

std::vector<std::string> Config::keys() const {
  std::vector<std::string> names;
  if (json_ == nullptr) return names;
  for (const auto& item : json_->items()) names.push_back(item.key());
  return names;
}

Config Config::child(const std::string& key) const {
  Config child = *this;
  child.json_ = find(key, false);
  child.reads_defaults_ = false;
  if (child.json_ != nullptr && !child.json_->is_object()) mistyped(key, "an object");
  return child;
}

}  // namespace sedum
