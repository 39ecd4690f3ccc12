#include "router/examples.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "foreign/text.h"

namespace sedum::router {
namespace {

constexpr std::size_t kMaxExamples = 5000;
constexpr std::string_view kNumber = R"((?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?)";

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

Result<Example> read_example(const Json& line) {
  if (!line.is_object()) return fail(ErrorKind::kInvalidArgument, "it must be an object");
  const Json prompt = line.value("prompt", Json());
  Json request{{"messages", prompt.is_string()
                                ? Json::array({{{"role", "user"}, {"content", prompt}}})
                                : line.value("messages", Json())}};
  const Json& messages = request["messages"];
  if (!messages.is_array() || messages.empty() || !messages.back().is_object()) {
    return fail(ErrorKind::kInvalidArgument, "it needs a `prompt` that is text, or `messages`");
  }
  const Json question = messages.back().value("content", Json());
  for (const char* key : {"tools", "tool_choice", "response_format", "chat_template_kwargs"}) {
    if (line.contains(key)) request[key] = line[key];
  }
  Example example{.request = dump_json(request),
                  .question = question.is_string() ? question : "",
                  .is_list = line.value("answer", Json()).is_array(),
                  .cloud_is_right = line.value("cloud_correct", Json()) != false};

  if (const Json label = line.value("needs_cloud", Json()); label.is_boolean())
    example.needs_cloud = label;
  // Iterating over a lone value visits that value.
  for (const Json& answer : line.value("answer", Json())) {
    const std::string text = answer.is_string() ? answer.get<std::string>() : dump_json(answer);
    if (!answer.is_structured() && !answer.is_null() && !text.empty())
      example.answers.push_back(text);
  }
  if (example.answers.empty() && !example.needs_cloud) {
    return fail(ErrorKind::kInvalidArgument,
                "it needs an `answer` (text, a number or a list of them), or `needs_cloud`");
  }
  if (const Json id = line.value("id", Json()); id.is_string()) example.name = id;
  return example;
}

}  // namespace

Result<std::vector<Example>> read_examples(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Example> examples;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (examples.size() == kMaxExamples) {
      return fail(ErrorKind::kInvalidArgument, "there are more than {} examples; use a sample",
                  kMaxExamples);
    }
    const Result<Json> parsed = parse_json(line);
    Result<Example> example = parsed.ok() ? read_example(*parsed) : parsed.error();
    if (!example.ok()) return about(formatted("line {} of the examples", number), example.error());
    if (example->name.empty()) example->name = formatted("line {}", number);
    examples.push_back(*std::move(example));
  }
  return examples;
}

bool is_right(const Example& example, std::string_view reply) {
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

}  // namespace sedum::router
