#include "router/exercises.h"

#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "base/checksum.h"
#include "foreign/text.h"

namespace sedum::router {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kRequests =
#include "requests.inc"
    ;
// System prompts, earlier turns and tools that requests are put among, so that a probe learns to
// look past them.
constexpr std::string_view kSettings =
#include "settings.inc"
    ;
constexpr std::string_view kPatternFiles[] = {
#include "calls.inc"
    ,
#include "knowledge.inc"
    ,
#include "numbers.inc"
    ,
#include "texts.inc"
};

Result<Example> example_in(Json setting, Json line) {
  setting["messages"].push_back({{"role", "user"}, {"content", line.at("prompt")}});
  line.erase("prompt");
  line.update(setting);
  line["chat_template_kwargs"] = {{"enable_thinking", false}};
  return read_example(line);
}

// The standard's distributions differ between libraries, and its generators do not.
Json drawn_from(const Json& choices, std::minstd_rand& random) {
  const bool is_range = choices.size() == 2 && choices[0].is_number() && choices[1].is_number();
  if (!is_range) return choices[random() % choices.size()];
  const std::uint32_t least = choices[0];
  return least + random() % (choices[1].get<std::uint32_t>() - least + 1);
}

Status fill_in(Json& value, const std::string& variables) {
  if (value.is_structured()) {
    for (Json& member : value) SEDUM_TRY(fill_in(member, variables));
  } else if (value.is_string() && value.get_ref<std::string&>().find('{') != std::string::npos) {
    SEDUM_ASSIGN(const JinjaTemplate text, JinjaTemplate::compile(value.get_ref<std::string&>()));
    SEDUM_ASSIGN(value, text.render(variables));
  }
  return {};
}

Result<Json> line_from(Json pattern, const Json& row, std::minstd_rand& random) {
  const Json draw = pattern.value("draw", Json::object());
  Json variables = Json::object();
  for (const auto& [name, choices] : draw.items()) variables[name] = drawn_from(choices, random);
  if (!row.is_null()) variables["row"] = row;
  pattern.erase("draw");
  if (!variables.empty()) SEDUM_TRY(fill_in(pattern, dump_json(variables)));
  return pattern;
}

// A group's rows take its patterns in turn. Without rows, each pattern is used its own `times`.
Result<std::vector<Json>> lines_of(const Json& group, std::minstd_rand& random) {
  const Json& patterns = group.at("patterns");
  std::vector<Json> lines;
  for (const Json& row : group.value("rows", Json::array())) {
    const Json& pattern = patterns[lines.size() % patterns.size()];
    SEDUM_ASSIGN(lines.emplace_back(), line_from(pattern, row, random));
  }
  if (group.contains("rows")) return lines;
  for (const Json& pattern : patterns) {
    for (int left = pattern.value("times", 1); left > 0; --left) {
      SEDUM_ASSIGN(lines.emplace_back(), line_from(pattern, {}, random));
    }
  }
  return lines;
}

}  // namespace

Result<std::vector<Example>> labelled_requests() {
  constexpr std::size_t kQuarters = 4;
  const Json lists = parse_trusted_json(kRequests);
  const Json settings = parse_trusted_json(kSettings);
  std::vector<Example> examples;
  for (std::size_t start = 0; start < kQuarters * settings.size(); ++start) {
    for (const auto& [place, prompts] : lists.items()) {
      for (std::size_t index = start; index < prompts.size();
           index += kQuarters * settings.size()) {
        const Json line{{"id", formatted("{}-{}", place, index)},
                        {"kind", place},
                        {"prompt", prompts[index]},
                        {"needs_cloud", place == "cloud"},
                        {"max_tokens", 0}};
        SEDUM_ASSIGN(examples.emplace_back(), example_in(settings[start % settings.size()], line));
      }
    }
  }
  return examples;
}

Result<std::vector<Example>> graded_exercises() {
  Json settings = parse_trusted_json(kSettings);
  std::erase_if(settings.get_ref<Json::array_t&>(),
                [](const Json& each) { return each.contains("tools"); });
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every device draws the same.
  std::set<std::uint64_t> asked;
  std::vector<Example> examples;
  for (const std::string_view file : kPatternFiles) {
    for (const Json& group : parse_trusted_json(file)) {
      SEDUM_ASSIGN(std::vector<Json> lines, lines_of(group, random));
      for (std::size_t index = 0; index < lines.size(); ++index) {
        Json& line = lines[index];
        const std::string kind = line.value("kind", group.value("kind", ""));
        line["id"] = formatted("{}-{}", kind, examples.size());
        line["kind"] = kind;
        line["max_tokens"] = group.at("max_tokens");
        // In runs, so that each setting is computed once.
        const Json setting = group.contains("tools") ? Json{{"tools", group["tools"]}}
                                                     : settings[index / 8 % settings.size()];
        SEDUM_ASSIGN(Example example, example_in(setting, std::move(line)));
        if (asked.insert(checksum(bytes_of(example.question)) ^ example.tools_checksum).second)
          examples.push_back(std::move(example));
      }
    }
  }
  return examples;
}

std::uint32_t exercises_version() {
  RunningChecksum sum;
  sum.add(bytes_of(kRequests));
  sum.add(bytes_of(kSettings));
  for (const std::string_view file : kPatternFiles) sum.add(bytes_of(file));
  return static_cast<std::uint32_t>(sum.value());
}

}  // namespace sedum::router
