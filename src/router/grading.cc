#include "router/grading.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "foreign/text.h"

namespace sedum::router {
namespace {

constexpr std::string_view kNumber = R"((?<![A-Za-z\d_.])-?\d+(?:,\d{3})*(?:\.\d+)?)";

std::vector<std::string_view> matches_in(std::string_view text, std::string_view pattern) {
  std::vector<std::string_view> found;
  const Result<Regex> regex = Regex::compile(pattern);
  if (const auto ranges = regex.ok() ? regex->find_all(text) : regex.error(); ranges.ok()) {
    for (const TextRange& range : *ranges) found.push_back(range.of(text));
  }
  return found;
}

// In lower case and without accents, articles or punctuation, with a space on each side of each.
std::string words_of(std::string_view text) {
  const Result<std::string> apart = normalize_unicode(SEDUM_FOREIGN_NFKD, text);
  const Result<std::string> lower =
      apart.ok() ? normalize_unicode(SEDUM_FOREIGN_LOWERCASE, *apart) : apart;
  std::string plain;
  if (lower.ok()) {
    for (const std::string_view part : matches_in(*lower, R"(\P{M}+)")) plain += part;
  }
  std::string words = " ";
  // Scripts that have no spaces count each character as a word.
  for (
      const std::string_view word : matches_in(
          plain,
          R"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+)")) {
    if (word != "a" && word != "an" && word != "the") words.append(word) += ' ';
  }
  return words;
}

bool mentions(std::string_view reply, std::string_view answer) {
  const std::string words = words_of(answer);
  if (words.size() == 1) return reply.find(answer) != std::string_view::npos;
  return words_of(reply).find(words) != std::string::npos;
}

double value_of(std::string_view number) {
  std::string digits(number);
  std::erase(digits, ',');
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.find('.')));
  const Result<Json> value = parse_json(digits.empty() || digits[0] == '.' ? '0' + digits : digits);
  return value.ok() ? value->get<double>() : NAN;
}

// Options are lines such as "B. text". A reply picks one by its letter, or else by its text alone.
char option_picked(const std::vector<std::string_view>& options, std::string_view reply) {
  std::string letters;
  for (const std::string_view option : options) letters += option[0];
  // "A" and "I" are also words, so they count only where no word follows, or after "is".
  const std::string pattern = formatted(
      R"((?<![\w'.°-])[{0}](?![\w'-])(?:(?<![AI])|(?! +\w)|(?= +is\b))|(?<=\bis )[{0}]\b(?! +[a-z]))",
      letters);
  if (const auto named = matches_in(reply, pattern); !named.empty()) return named[0][0];

  const std::string said = words_of(reply);
  char picked = 0;
  std::pair<std::size_t, std::ptrdiff_t> earliest{std::string::npos, 0};  // The longer of a tie.
  for (const std::string_view option : options) {
    const std::string words = words_of(option.substr(2));
    const std::pair place{said.find(words), -std::ssize(words)};
    if (words.size() == 1 || place.first == std::string::npos || place >= earliest) continue;
    earliest = place;
    picked = option[0];
  }
  return picked;
}

bool gives_answer(const Example& example, std::string_view reply) {
  const auto options = matches_in(example.question, R"(^[A-J][.)] .+)");
  return std::ranges::any_of(example.answers, [&](const std::string& answer) {
    const auto lists = [&](std::string_view option) { return option[0] == answer[0]; };
    if (answer.size() == 1 && std::ranges::any_of(options, lists)) {
      return option_picked(options, reply) == answer[0];
    }
    // A lone number is a result, which comes last. In a list it may be a year, or a count.
    const auto numbers = matches_in(answer, kNumber);
    if (example.is_list || numbers.empty() || numbers[0] != answer) return mentions(reply, answer);
    const auto stated = matches_in(reply, kNumber);
    return !stated.empty() && value_of(stated.back()) == value_of(answer);
  });
}

std::string as_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

// Iterating over a lone value visits that value.
bool matches_any(const Json& given, const Json& expected) {
  return std::ranges::any_of(expected, [&](const Json& each) {
    const std::string text = as_text(each);
    const auto numbers = matches_in(text, kNumber);
    if (given.is_number())
      return numbers.size() == 1 && value_of(numbers[0]) == given.get<double>();
    return mentions(as_text(given), text);
  });
}

bool is_call(const Answer::Call& call, const Json& expected) {
  if (expected.at("name") != call.name) return false;
  const Json given = call.parsed_arguments();
  const Json arguments = expected.value("arguments", Json::object());
  for (const auto& [key, values] : arguments.items()) {
    if (!given.contains(key) || !matches_any(given[key], values)) return false;
  }
  return true;
}

// In any order. One call may fit several expectations, so each choice is tried.
bool are_calls(std::span<const Answer::Call> calls, std::vector<Json> expected) {
  if (calls.size() != expected.size() || calls.empty()) return calls.size() == expected.size();
  for (Json& each : expected) {
    std::swap(each, expected.front());
    if (is_call(calls[0], expected.front()) &&
        are_calls(calls.subspan(1), {expected.begin() + 1, expected.end()})) {
      return true;
    }
  }
  return false;
}

bool mentions_any(std::string_view reply, std::string_view alternatives) {
  return std::ranges::any_of(matches_in(alternatives, "[^|]+"),
                             [&](std::string_view each) { return mentions(reply, each); });
}

}  // namespace

std::string reply_text(const Answer& answer) {
  std::string text = answer.text;
  for (const Answer::Call& call : answer.calls)
    text += formatted("\n{} {}", call.name, dump_json(call.parsed_arguments()));
  return text;
}

bool is_right(const Example& example, const Answer& answer) {
  if (example.needs_cloud) return !*example.needs_cloud;
  const std::string reply = reply_text(answer);
  const auto is_mentioned = [&](const std::string& words) { return mentions_any(reply, words); };
  return !reply.empty() && (example.answers.empty() || gives_answer(example, reply)) &&
         std::ranges::all_of(example.includes, is_mentioned) &&
         std::ranges::none_of(example.excludes, is_mentioned) &&
         (!example.calls || are_calls(answer.calls, *example.calls));
}

}  // namespace sedum::router
