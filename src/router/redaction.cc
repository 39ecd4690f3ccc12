#include "router/redaction.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "base/bytes.h"
#include "foreign/text.h"
#include "router/plain_text.h"

namespace sedum::router {
namespace {

// A keyword of the protocol or of a schema stays, even if it is also someone's password.
bool is_keyword(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return is_letter(letter) || letter == '_'; });
}

// Whether it could be a word of a sentence or of a schema, where it is no secret.
bool is_ordinary_word(std::string_view text) {
  constexpr std::size_t kLongestWordBytes = 20;
  const bool is_one_case =
      std::ranges::none_of(text, is_lower) || std::ranges::none_of(text.substr(1), is_upper);
  return text.size() <= kLongestWordBytes && is_one_case &&
         std::ranges::all_of(text, [](char letter) {
           return is_letter(letter) || letter == '_' || (letter & 0x80) != 0;
         });
}

// Empty unless the text at `place` is shaped like a placeholder.
std::string_view placeholder_at(std::string_view text, std::size_t place) {
  if (text[place] != '[') return {};
  const std::size_t middle = end_of_run(text, place + 1, is_upper);
  if (byte_at(text, middle) != '_') return {};
  const std::size_t end = end_of_run(text, middle + 1, is_digit);
  return byte_at(text, end) == ']' ? text.substr(place, end + 1 - place) : std::string_view();
}

}  // namespace

Status Redaction::count_memory(std::size_t value_bytes) {
  // A secret is in three maps, each with its nodes, and its placeholder is in the request.
  constexpr std::size_t kCopies = 5;
  constexpr std::size_t kNodeBytes = 512;
  constexpr std::size_t kStep = 64 << 10;
  bytes_ += kCopies * value_bytes + kNodeBytes;
  return room_.grow_to(divide_up(bytes_, kStep) * kStep);
}

const std::string& Redaction::placeholder_for(SecretKind kind, std::string_view value,
                                              bool is_in_json) {
  std::string& placeholder = placeholders_[std::string(value)];
  if (!placeholder.empty()) return placeholder;
  do {
    placeholder = formatted("[{}_{}]", name_of(kind), ++counts_[kind]);
  } while (spelled_.contains(placeholder));

  // A backslash in a password is the password's own, unless that was found in JSON.
  std::string quoted = formatted("\"{}\"", value);
  if ((kind == SecretKind::kPassword && !is_in_json) || !Json::accept(quoted))
    quoted = dump_json(value);
  values_[placeholder] = {std::string(value), quoted.substr(1, quoted.size() - 2)};
  return placeholder;
}

// The longest that stands at `place`, and is not part of a longer word or number.
std::optional<Secret> Redaction::known_secret_at(std::string_view text, std::size_t place) const {
  const auto goes_on = [&](std::size_t edge, int step) {
    const char next = byte_at(text, edge + step);
    const bool is_in_number = is_digit(text[edge]) && is_digit(byte_at(text, edge + step + step));
    return (is_alphanumeric(text[edge]) && is_alphanumeric(next)) || (is_in_number && next == '.');
  };
  if (known_.empty() || goes_on(place, -1)) return std::nullopt;
  std::string_view rest = text.substr(place);
  for (auto after = known_.upper_bound(rest); after != known_.begin();
       after = known_.upper_bound(rest)) {
    const auto& [value, kind] = *std::prev(after);
    const std::size_t common = std::ranges::mismatch(value, rest).in1 - value.begin();
    if (common == value.size() && !goes_on(place + common - 1, 1))
      return Secret{kind, {place, place + common}};
    rest = rest.substr(0, std::min(common, value.size() - 1));
  }
  return std::nullopt;
}

Status Redaction::visit_text(std::string& text, std::string_view label) {
  constexpr std::size_t kSmallTextBytes = 4096;
  constexpr std::size_t kLeastKnownBytes = 3;
  Reservation room;
  if (text.size() > kSmallTextBytes)
    SEDUM_TRY(room.grow_to(text.size() * (PlainText::kBytesPerByte + 2)));
  const PlainText plain(text);
  const SecretSearch search{plain.text(), label};
  const bool is_json = text.starts_with('{') || text.starts_with('[');

  std::string hidden;
  std::size_t copied = 0;
  std::optional<Secret> ahead;  // A label's value. What lies between may hold secrets too.
  for (std::size_t place = 0; place < search.text.size();) {
    if (const std::string_view own = placeholder_at(search.text, place); !own.empty()) {
      if (spelled_.emplace(own).second) SEDUM_TRY(count_memory(own.size()));
    }
    std::optional<Secret> secret = search.at(place);
    if (secret && secret->range.begin > place) {
      if (!ahead) ahead = secret;
      secret.reset();
    }
    const auto prefer_longer = [&](const std::optional<Secret>& other) {
      if (other && other->range.end > (secret ? secret->range.end : place)) secret = other;
    };
    if (ahead && ahead->range.begin <= place) {
      ahead->range.begin = place;
      prefer_longer(std::exchange(ahead, {}));
    }
    if (!is_learning_) prefer_longer(known_secret_at(search.text, place));
    if (!secret) {
      place += first_code_point(search.text.substr(place)).size;
      continue;
    }

    place = secret->range.end;
    const std::string_view value = secret->range.of(search.text);
    if (is_learning_) {
      has_found_ = true;
      if (value.size() >= kLeastKnownBytes && !is_ordinary_word(value) &&
          known_.emplace(value, secret->kind).second)
        SEDUM_TRY(count_memory(value.size()));
      continue;
    }
    const TextRange range = plain.source_of(secret->range);
    if (!placeholders_.contains(range.of(text))) SEDUM_TRY(count_memory(range.end - range.begin));
    hidden.append(text, copied, range.begin - copied);
    hidden += placeholder_for(secret->kind, range.of(text), is_json);
    copied = range.end;
  }
  if (copied > 0) text = std::move(hidden.append(text, copied));
  return {};
}

Status Redaction::visit_string(std::string& text, Place place) {
  if (place.key == "enum" && is_ordinary_word(text)) return {};
  if (place.is_data) return visit_text(text, place.label);
  if (place.key == "thought_signature") return {};  // The cloud's own, which it will check.
  if (is_listed(place.key, " role type format required ") && is_keyword(text)) return {};
  if (place.key == "url") {
    if (text.starts_with("data:")) return {};  // Only pixels are left in it.
    std::string link = text;
    SEDUM_TRY(visit_text(link, ""));
    if (link == text) return {};
    return fail(ErrorKind::kUnsupported, "the link to a picture holds a secret");
  }
  if (!is_listed(place.key, " name id tool_call_id ")) return visit_text(text, "");

  // Endpoints refuse brackets in names and ids.
  std::string name = text;
  SEDUM_TRY(visit_text(name, ""));
  if (name == text) return {};
  std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
  names_[name] = text;
  text = std::move(name);
  return {};
}

Status Redaction::visit(Json& value, Place place) {
  if (value.is_string()) return visit_string(value.get_ref<std::string&>(), place);
  if (place.is_data && value.is_number_integer()) {
    std::string digits = dump_json(value);
    SEDUM_TRY(visit_text(digits, place.label));
    if (digits.ends_with(']')) value = digits;
  }
  if (value.is_array()) {
    for (Json& item : value) SEDUM_TRY(visit(item, place));
  }
  if (!value.is_object()) return {};

  Json::object_t visited;
  for (auto& [key, item] : value.get_ref<Json::object_t&>()) {
    const bool is_constant = !place.is_data && place.key != "properties" &&
                             is_listed(key, " const default enum example examples ");
    const bool is_arguments = place.key == "function" && key == "arguments";
    SEDUM_TRY(visit(item, {.key = key,
                           .label = is_constant ? place.label : std::string_view(key),
                           .is_data = place.is_data || is_constant || is_arguments}));
    std::string hidden_key = key;
    if (!is_keyword(key)) SEDUM_TRY(visit_text(hidden_key, ""));
    visited.emplace_back(std::move(hidden_key), std::move(item));
  }
  value = std::move(visited);
  return {};
}

Status Redaction::hide(Json& body) {
  SEDUM_TRY(visit(body, {}));
  is_learning_ = false;
  return has_found_ ? visit(body, {}) : Status();
}

// People pause within a long number, so a segment may hold only three of its digits.
bool Redaction::transcript_has_secret(const std::string& text) {
  static const Result<Regex> kSpoken = Regex::compile(
      R"((?i)(?:(?:\d|\b(?:oh|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
      R"(|(?:thir|four|for|fif|six|seven|eigh|nine|twen)(?:teen|ty)|hundred|double|triple)\b)[ ,.-]*){3})"
      R"(|\bat [\w ]{1,30}(?: dot |\.)(?:com|org|net|edu|gov|co|io)\b|\bpass(?:word|phrase|code)\b)");
  Redaction redaction;
  Json hidden = text;
  if (!kSpoken.ok() || !redaction.hide(hidden).ok() || redaction.has_hidden()) return true;
  const Result<std::vector<TextRange>> spoken = kSpoken->find_all(text);
  return !spoken.ok() || !spoken->empty();
}

std::string Redaction::restore(std::string_view piece, std::string& held, Syntax syntax) const {
  if (values_.empty()) return std::string(piece);
  std::string settled;
  for (const char byte : piece) {
    if (byte == '[') settled += std::exchange(held, {});
    held += byte;
    const auto found = values_.lower_bound(held);
    if (found == values_.end() || !found->first.starts_with(held)) {
      settled += std::exchange(held, {});
    } else if (found->first == held) {
      settled += syntax == Syntax::kJson ? found->second.in_json : found->second.text;
      held.clear();
    }
  }
  return settled;
}

std::string Redaction::restore_tool_name(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? name : found->second;
}

}  // namespace sedum::router
