#include "format/settings.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/bytes.h"

namespace sedum {
namespace {

struct Ranged {
  std::string_view key;
  float Sampling::* member;
  double least;
  double most;
};

constexpr std::array kRanged = {
    Ranged{"temperature", &Sampling::temperature, 0, 100},
    Ranged{"top_p", &Sampling::top_p, 0, 1},
    Ranged{"min_p", &Sampling::min_p, 0, 1},
    Ranged{"repetition_penalty", &Sampling::repetition_penalty, 0.01, 100},
    Ranged{"presence_penalty", &Sampling::presence_penalty, -100, 100},
    Ranged{"frequency_penalty", &Sampling::frequency_penalty, -100, 100},
};

}  // namespace

Result<bool> Sampling::set(std::string_view key, const Json& value) {
  if (key == "top_k") {
    if (!value.is_number_unsigned()) {
      return fail(ErrorKind::kInvalidArgument,
                  "`top_k` must be a whole number; 0 keeps all tokens");
    }
    top_k = saturated_size(value.get<std::uint64_t>());
    return true;
  }
  for (const auto& [name, member, least, most] : kRanged) {
    if (name != key) continue;
    if (!value.is_number() || value < least || value > most) {
      return fail(ErrorKind::kInvalidArgument, "`{}` must be a number from {} to {}", key, least,
                  most);
    }
    this->*member = value;
    return true;
  }
  return false;
}

Json Sampling::to_json() const {
  Json json{{"top_k", top_k}};
  for (const Ranged& ranged : kRanged) {
    // Through text, so that 0.6F is written as 0.6 and not as the double that it equals.
    json[std::string(ranged.key)] = parse_trusted_json(formatted("{}", this->*ranged.member));
  }
  return json;
}

Result<Settings> Settings::parse(std::string_view text) {
  SEDUM_ASSIGN(const Json json, parse_json(text));
  try {
    Settings settings{.quant = json.at("quant"),
                      .caches = json.at("caches"),
                      .stop_tokens = json.at("stop_tokens"),
                      .reasoning_open = json.at("reasoning_open"),
                      .reasoning_close = json.at("reasoning_close"),
                      .suppressed = json.value("suppressed", Json::array()),
                      .suppressed_first = json.value("suppressed_first", Json::array()),
                      .alignment_heads = json.value("alignment_heads", Json::array())};
    for (const auto& [key, value] : json.at("sampling").items()) {
      SEDUM_TRY(settings.sampling.set(key, value));
    }
    for (const auto& [key, value] : json.at("template_variables").items()) {
      settings.template_variables.emplace_back(key, value);
    }
    return settings;
  } catch (const Json::exception& exception) {
    return fail(ErrorKind::kCorrupt, "its settings are malformed ({})", exception.what());
  }
}

std::string Settings::dump() const {
  Json variables = Json::object();
  for (const auto& [key, value] : template_variables) variables[key] = value;
  return dump_json({{"quant", quant},
                    {"caches", caches},
                    {"stop_tokens", stop_tokens},
                    {"sampling", sampling.to_json()},
                    {"template_variables", variables},
                    {"reasoning_open", reasoning_open},
                    {"reasoning_close", reasoning_close},
                    {"suppressed", suppressed},
                    {"suppressed_first", suppressed_first},
                    {"alignment_heads", alignment_heads}});
}

}  // namespace sedum
