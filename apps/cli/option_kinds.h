// The kinds of option that commands have, as CLI11 takes them.
#pragma once

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <span>

namespace sedum::cli {

inline constexpr std::uint64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Decimal only, where CLI11 would read 010 as eight and wrap -1 around.
inline CLI::Validator whole_number(std::uint64_t least, std::uint64_t most = kMaxCount) {
  const auto check = [=](std::string& text) -> std::string {
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < least || value > most) {
      return fmt::format("'{}' is not a whole number from {} to {}", text, least, most);
    }
    text = std::to_string(value);
    return "";
  };
  return {check, ""};
}

inline CLI::Validator real_number(double least, double most) {
  const auto check = [=](const std::string& text) -> std::string {
    char* stop = nullptr;
    const double value = std::strtod(text.c_str(), &stop);
    if (!text.empty() && *stop == '\0' && std::isfinite(value) && value >= least && value <= most) {
      return "";
    }
    if (most == kUnbounded) return fmt::format("'{}' is not a number of {} or more", text, least);
    return fmt::format("'{}' is not a number from {} to {}", text, least, most);
  };
  return {check, ""};
}

// Such as 140M, 1.5GiB or 800MB. A bare letter is a power of 1,024.
inline CLI::Validator byte_size() {
  const auto check = [](std::string& text) -> std::string {
    constexpr std::pair<std::string_view, double> kUnits[] = {
        {"", 1},         {"k", 0x1p10}, {"kib", 0x1p10}, {"kb", 1e3},     {"m", 0x1p20},
        {"mib", 0x1p20}, {"mb", 1e6},   {"g", 0x1p30},   {"gib", 0x1p30}, {"gb", 1e9}};
    char* stop = nullptr;
    const double number = std::strtod(text.c_str(), &stop);
    const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(stop));
    for (const auto& [name, bytes] : kUnits) {
      const bool in_range = number * bytes >= 1 && number * bytes < 0x1p60;
      if (name != unit || !in_range) continue;
      text = std::to_string(static_cast<std::uint64_t>(number * bytes));
      return "";
    }
    return fmt::format("'{}' is not a size, such as 512M or 2G", text);
  };
  return {check, ""};
}

// A command, with the options that parsing fills in before it is called.
template <typename Options>
struct Command {
  Command(CLI::App& parent, const char* name, const char* summary, void (*body)(const Options&))
      : app(*parent.add_subcommand(name, summary)) {
    app.callback([body, filled = options] { body(*filled); });
  }

  CLI::App& app;
  std::shared_ptr<Options> options = std::make_shared<Options>();
};

inline CLI::Option* add_count(CLI::App& app, const char* names, auto& target, const char* help,
                              const CLI::Validator& range) {
  return app.add_option(names, target, help)->type_name("N")->transform(range);
}

inline CLI::Option* add_real(CLI::App& app, const char* name, std::optional<double>& target,
                             const char* help, const CLI::Validator& range) {
  return app.add_option(name, target, help)->type_name("X")->check(range);
}

// Free text. CLI11's own conversions would read "" or {} as no value.
inline CLI::Option* add_text(CLI::App& app, const char* name,
                             std::function<void(const std::string&)> take, const char* help) {
  const CLI::callback_t callback = [take = std::move(take)](const CLI::results_t& given) {
    take(given.front());
    return true;
  };
  return app.add_option(name, callback, help);
}

inline CLI::Option* add_text(CLI::App& app, const char* name, std::optional<std::string>& target,
                             const char* help) {
  return add_text(app, name, [&target](const std::string& text) { target = text; }, help);
}

// Any number of free texts, as positional arguments.
inline CLI::Option* add_texts(CLI::App& app, const char* name, std::vector<std::string>& target,
                              const char* help) {
  const CLI::callback_t callback = [&target](const CLI::results_t& given) {
    target = given;
    return true;
  };
  return app.add_option(name, callback, help)->type_name("")->expected(1, 1 << 24)->take_all();
}

inline void add_choice(CLI::App& app, const char* name, std::string& target, const char* help,
                       const std::vector<std::string>& choices) {
  app.add_option(name, target, help)
      ->type_name(fmt::to_string(fmt::join(choices, "|")))
      ->check(CLI::Validator(CLI::IsMember(choices)).description(""));
}

inline CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& target,
                                 const char* help) {
  const auto add = [&target](const std::string& text) { target.push_back(text); };
  return add_text(app, name, add, help)->trigger_on_parse();
}

// CLI11 reads [a,b] as a list, [[aa]] as an escape and ++ as the end of a command. A NUL at the
// end, which no real argument can hold, keeps it from recognising them. This takes the NUL off.
inline std::string unguarded(std::string text) {
  std::erase(text, '\0');
  return text;
}

inline void unguard_options(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) option->transform(unguarded);
  for (CLI::App* command : app.get_subcommands({})) unguard_options(*command);
}

inline void parse_literally(CLI::App& app, std::span<char* const> arguments) {
  std::vector<std::string> last_first(arguments.rbegin(), arguments.rend());
  for (std::string& each : last_first) {
    if (each.ends_with(']') || each == "++") each += '\0';
  }
  unguard_options(app);
  app.parse(std::move(last_first));
}

}  // namespace sedum::cli
