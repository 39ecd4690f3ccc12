#include "nn/config.h"

#include <nlohmann/json.hpp>

namespace sedum {

Config::Config(const Json& json) : json_(&json), error_(std::make_shared<std::optional<Error>>()) {}

void Config::note(Error error) const {
  if (!*error_) *error_ = std::move(error);
}

void Config::mistyped(const std::string& key, const std::string& wanted) const {
  note(fail(ErrorKind::kCorrupt, "`{}` must be {}, not {:.40}", key, wanted,
            dump_json(json_->at(key))));
}

void Config::refuse(const std::string& feature) const {
  note(fail(ErrorKind::kUnsupported, "{} is not supported", feature));
}

Status Config::status() const { return *error_ ? Status(**error_) : Status(); }

const Json* Config::find(const std::string& key, bool required) const {
  if (json_ != nullptr) {
    const auto found = json_->find(key);
    if (found != json_->end() && !found->is_null()) return &*found;
  }
  if (required) note(fail(ErrorKind::kCorrupt, "`{}` is missing", key));
  return nullptr;
}

bool Config::has(const std::string& key) const { return find(key, false) != nullptr; }

std::size_t Config::size(const std::string& key) const { return size(key, Size()); }

std::size_t Config::size(const std::string& key, const Size& rule) const {
  const Json* value = find(key, !rule.fallback);
  if (value == nullptr) return rule.fallback.value_or(1);
  if (value->is_number_unsigned() && *value >= 1 && *value <= rule.most) return *value;
  mistyped(key, formatted("a whole number from 1 to {}", rule.most));
  return 1;
}

float Config::number(const std::string& key, std::optional<float> fallback) const {
  const Json* value = find(key, !fallback);
  if (value == nullptr) return fallback.value_or(1);
  if (value->is_number() && *value > 1e-30 && *value < 1e30) return *value;
  mistyped(key, "a number above zero");
  return 1;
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

Config Config::child(const std::string& key) const {
  Config child = *this;
  child.json_ = find(key, false);
  if (child.json_ != nullptr && !child.json_->is_object()) mistyped(key, "an object");
  return child;
}

}  // namespace sedum
