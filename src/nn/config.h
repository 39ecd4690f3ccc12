// A checkpoint's config.json, for family code. Like the graph builder it keeps the first problem
// and goes on with harmless values, so that reading a setting takes one line.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace sedum {

class Config {
 public:
  // `json` must outlive the config.
  explicit Config(const Json& json);

  // The same, with a JSON object to look in for keys that are absent. Checkpoints leave out what
  // equals the defaults of Transformers.
  Config with_defaults(std::string_view defaults) const;

  // A key that is null counts as absent. Without a fallback, a key is required.
  bool has(const std::string& key) const;
  struct Size {
    std::optional<std::size_t> fallback;
    std::size_t most = std::size_t{1} << 24;
    std::size_t least = 1;
  };
  std::size_t size(const std::string& key, const Size& rule) const;
  std::size_t size(const std::string& key) const;
  // A number above zero.
  float number(const std::string& key, std::optional<float> fallback = {}) const;
  // The same, or zero, which is also what an absent key gives.
  float number_or_zero(const std::string& key) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, std::optional<std::string> fallback = {}) const;
  // An absent array reads as an empty one.
  std::vector<float> numbers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  std::vector<std::string> keys() const;
  // An absent object reads as an empty one. Its problems are this config's too.
  Config child(const std::string& key) const;

  void refuse(const std::string& feature) const;
  void note(Error error) const;
  Status status() const;

 private:
  const Json* find(const std::string& key, bool required) const;
  void mistyped(const std::string& key, const std::string& wanted) const;

  const Json* json_;
  std::shared_ptr<const Json> defaults_;  // A child keeps these alive, since it may lie in them.
  bool reads_defaults_ = false;
  std::shared_ptr<std::optional<Error>> error_;
};

}  // namespace sedum
