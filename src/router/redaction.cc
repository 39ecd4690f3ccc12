#include "router/redaction.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "text/foreign.h"

namespace sedum::router {
namespace {

struct Secret {
  std::string_view kind;
  Result<Regex> regex;
};

// In these patterns, ~ stands for what people put between digits, and = for a letter. Scripts that
// have no spaces are left out, or an address would take in its whole sentence.
Secret secret(std::string_view kind, std::string_view pattern) {
  std::string spelled;
  for (const char symbol : pattern) {
    if (symbol == '~') {
      spelled += R"([\p{Zs}\p{Pd}.])";
    } else if (symbol == '=') {
      spelled += R"(\p{Latin}\p{Cyrillic}\p{Greek})";
    } else {
      spelled += symbol;
    }
  }
  return {kind, Regex::compile(spelled)};
}

// Cards come before phones, since part of one may look like the other.
const std::array<Secret, 3>& secrets() {
  static const std::array kSecrets{
      secret("EMAIL", R"([=\d_][=\d_.%+'-]*@(?:[=\d-]+\.)+[=]{2,})"),
      secret("CARD", R"((?<!\d)(?:\d{13,19}|\d{4}(?:~{1,3}\d{4}){3,8}|\d{4}~\d{6}~\d{4,5})(?!\d))"),
      secret("PHONE",
             R"((?<!\d)(?:\+\d{1,3}(?:~?\(?\d\)?){7,13})"     // From anywhere.
             R"(|(?:\(\d{2,5}\)~?|\d{2,5}~)\d{3,5}~\d{4})"    // With an area code,
             R"(|\(\d{2,5}\)~?\d{6,8}|0\d{2,4}[ /-]\d{6,8})"  // or a trunk's zero.
             R"(|0\d(?:~\d\d){4}|0\d\d~\d{3}(?:~\d\d){2}|0\d{3}(?:~\d{3}){2})"
             R"(|[6-9]\d{4}~\d{5}|[6-9]\d\d(?:(?: \d{3}){2}|(?: \d\d){3}))"  // India, Spain.
             R"(|\d{3}-\d{4}|(?<!\d\.)\d{10,11})(?!\d))")};
  return kSecrets;
}

bool passes_luhn(std::string_view number) {
  int sum = 0;
  bool doubles = false;
  for (const char letter : std::views::reverse(number)) {
    if (letter < '0' || letter > '9') continue;
    const int digit = (letter - '0') * (doubles ? 2 : 1);
    sum += digit / 10 + digit % 10;
    doubles = !doubles;
  }
  return sum % 10 == 0;
}

bool is_medium(const Json& part) {
  return part.contains("image_url") || part.contains("input_audio") || part.contains("file");
}

}  // namespace

const std::string& Redaction::placeholder_for(std::string_view kind, std::string_view value) {
  std::string& placeholder = placeholders_[std::string(value)];
  if (!placeholder.empty()) return placeholder;
  do {
    placeholder = formatted("[{}_{}]", kind, ++counts_[kind]);
  } while (spelled_.contains(placeholder));
  values_[placeholder] = value;
  return placeholder;
}

Status Redaction::hide_text(std::string& text) {
  for (const auto& [kind, regex] : secrets()) {
    SEDUM_TRY(regex);
    SEDUM_ASSIGN(const std::vector<TextRange> matches, regex->find_all(text));
    std::string hidden;
    std::size_t copied = 0;
    for (TextRange match : matches) {
      // In JSON that a tool returned, the letter of an escape is not part of an address.
      const bool is_escaped = match.begin > 0 && text[match.begin - 1] == '\\';
      if (is_escaped && std::ranges::count("nrt", text[match.begin]) > 0) ++match.begin;
      const std::string_view value = match.of(text);
      // Digits in groups are a card even if one was mistyped. A plain run may be any number.
      const bool is_plain = value.find_first_not_of("0123456789") == std::string_view::npos;
      if (kind == "CARD" && is_plain && !passes_luhn(value)) continue;
      hidden.append(text, copied, match.begin - copied).append(placeholder_for(kind, value));
      copied = match.end;
    }
    if (copied > 0) text = hidden.append(text, copied);
  }
  return {};
}

// `is_users` is set inside a call's arguments, whose numbers may be anything.
Status Redaction::hide_in(Json& value, bool is_users) {
  if (value.is_string()) return hide_text(value.get_ref<std::string&>());
  if (is_users && value.is_number_integer()) {
    std::string digits = dump_json(value);
    SEDUM_TRY(hide_text(digits));
    if (digits.ends_with(']')) value = digits;
  }
  if (value.is_array()) {
    for (Json& item : value) SEDUM_TRY(hide_in(item, is_users));
  }
  if (!value.is_object()) return {};

  Json hidden = Json::object();
  for (auto& [name, item] : value.get_ref<Json::object_t&>()) {
    std::string key = name;
    SEDUM_TRY(hide_text(key));
    SEDUM_TRY(hide_in(item, is_users));
    hidden.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(item));
  }
  value = std::move(hidden);
  return {};
}

// Ids and media must reach the cloud unchanged.
Status Redaction::hide_message(Json& message) {
  for (const char* key : {"name", "content"}) {
    if (!message.contains(key)) continue;
    // Iterating over a lone value visits that value.
    for (Json& part : message[key]) {
      if (!is_medium(part)) SEDUM_TRY(hide_in(part, false));
    }
  }
  if (!message.contains("tool_calls")) return {};
  for (Json& call : message["tool_calls"]) SEDUM_TRY(hide_in(call["function"]["arguments"], true));
  return {};
}

Status Redaction::hide(Json& body) {
  static const Result<Regex> kPlaceholder = Regex::compile(R"(\[(?:EMAIL|CARD|PHONE)_\d+\])");
  SEDUM_TRY(kPlaceholder);
  const std::string original = dump_json(body);
  SEDUM_ASSIGN(const std::vector<TextRange> matches, kPlaceholder->find_all(original));
  for (const TextRange& match : matches) spelled_.emplace(match.of(original));
  for (Json& message : body["messages"]) SEDUM_TRY(hide_message(message));
  for (auto& [key, item] : body.get_ref<Json::object_t&>()) {
    if (key != "messages") SEDUM_TRY(hide_in(item, false));
  }
  return {};
}

// People pause within a long number, so a segment may hold only three of its digits.
bool Redaction::hears_secret(const std::string& text) {
  static const Result<Regex> kSpoken = Regex::compile(
      R"((?i)(?:(?:\d|\b(?:oh|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
      R"(|(?:thir|four|for|fif|six|seven|eigh|nine|twen)(?:teen|ty)|hundred|double|triple)\b)[ ,.-]*){3})"
      R"(|\bat [\w ]{1,30}(?: dot |\.)(?:com|org|net|edu|gov|co|io)\b)");
  std::string hidden = text;
  if (!kSpoken.ok() || !Redaction().hide_text(hidden).ok() || hidden != text) return true;
  const Result<std::vector<TextRange>> spoken = kSpoken->find_all(text);
  return !spoken.ok() || !spoken->empty();
}

std::string Redaction::restore(std::string_view piece, std::string& held) const {
  std::string settled;
  for (const char byte : piece) {
    if (byte == '[') settled += std::exchange(held, {});
    held += byte;
    const auto found = values_.lower_bound(held);
    if (found == values_.end() || !found->first.starts_with(held)) {
      settled += std::exchange(held, {});
    } else if (found->first == held) {
      settled += found->second;
      held.clear();
    }
  }
  return settled;
}

}  // namespace sedum::router
