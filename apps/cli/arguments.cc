// The whole command line, in the one file that pays for compiling CLI11.
#include "arguments.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>

#include "commands.h"
#include "failure.h"
#include "output.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {
namespace {

constexpr std::uint64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t kMaxThreads = 256;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Decimal only, where CLI11 would read 010 as eight and wrap -1 around.
CLI::Validator whole_number(std::uint64_t least, std::uint64_t most = kMaxCount) {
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

CLI::Validator real_number(double least, double most) {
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
CLI::Validator byte_size() {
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

CLI::Option* add_count(CLI::App& app, const char* names, auto& target, const char* help,
                       const CLI::Validator& range) {
  return app.add_option(names, target, help)->type_name("N")->transform(range);
}

void add_real(CLI::App& app, const char* name, std::optional<double>& target, const char* help,
              const CLI::Validator& range) {
  app.add_option(name, target, help)->type_name("X")->check(range);
}

// Free text. CLI11's own conversions would read [a,b] as a list, and "" or {} as no value.
CLI::Option* add_text(CLI::App& app, const char* name, std::function<void(const std::string&)> take,
                      const char* help) {
  const CLI::callback_t callback = [take = std::move(take)](const CLI::results_t& given) {
    take(given.front());
    return true;
  };
  return app.add_option(name, callback, help);
}

CLI::Option* add_text(CLI::App& app, const char* name, std::optional<std::string>& target,
                      const char* help) {
  return add_text(app, name, [&target](const std::string& text) { target = text; }, help);
}

void add_choice(CLI::App& app, const char* name, std::string& target, const char* help,
                const std::vector<std::string>& choices) {
  app.add_option(name, target, help)
      ->type_name(fmt::to_string(fmt::join(choices, "|")))
      ->check(CLI::Validator(CLI::IsMember(choices)).description(""));
}

CLI::Option* add_json(CLI::App& app, bool& json) {
  return app.add_flag("--json", json, "Print the result as JSON");
}

void add_conversion(CLI::App& app, ModelChoice& model) {
  add_choice(app, "--quant", model.quant,
             "Precision of the weights (default: int4; for GGUF, original)",
             {"int4", "int8", "f32", "original"});
  add_count(app, "--threads", model.threads, "Threads (default: the cores that are available)",
            whole_number(1, kMaxThreads));
}

CLI::Option* add_model_name(CLI::App& app, ModelChoice& model) {
  return app
      .add_option("MODEL", model.name,
                  "A name from `sedum models`, a Hugging Face owner/name, a folder or a file")
      ->type_name("")
      ->required();
}

void add_running(CLI::App& app, ModelChoice& model) {
  add_conversion(app, model);
  add_choice(app, "--backend", model.backend, "What computes the model (default: auto)",
             {"auto", "cpu", "reference"});
  add_count(app, "--memory", model.memory, "Most memory to use, weights included, such as 512M",
            byte_size())
      ->type_name("SIZE");
}

CLI::Option* add_model(CLI::App& app, ModelChoice& model) {
  CLI::Option* name = add_model_name(app, model);
  add_running(app, model);
  return name;
}

CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& target,
                          const char* help) {
  const auto add = [&target](const std::string& text) { target.push_back(text); };
  return add_text(app, name, add, help)->trigger_on_parse();
}

void add_structure(CLI::App& app, Structure& structure, CLI::Option* raw) {
  app.option_defaults()->group("STRUCTURE");
  const std::array formats{
      add_text(app, "--schema", structure.schema_path, "Answer in JSON that fits this JSON Schema")
          ->type_name("FILE"),
      app.add_flag("--any-json", structure.any_json, "Answer with a JSON object"),
      add_text(app, "--regex", structure.regex, "Answer with a match of this")
          ->type_name("PATTERN"),
      add_text(app, "--grammar", structure.grammar_path, "Answer in this Lark grammar")
          ->type_name("FILE")};
  for (CLI::Option* format : formats) {
    for (CLI::Option* other : formats) {
      if (other != format) format->excludes(other);
    }
  }
  CLI::Option* tools =
      add_text(app, "--tools", structure.tools_path, "Functions to offer, as OpenAI's JSON tools")
          ->type_name("FILE")
          ->excludes(raw);
  add_text(app, "--tool-choice", structure.tool_choice, "auto, none, required or a tool's name")
      ->type_name("CHOICE")
      ->needs(tools);
}

void add_sampling(CLI::App& app, Sampling& sampling, CLI::Option* json) {
  app.option_defaults()->group("SAMPLING (by default, as the model recommends)");
  add_count(app, "--max-tokens", sampling.max_tokens, "Stop after this many tokens",
            whole_number(1));
  add_real(app, "--temperature", sampling.temperature, "0 always takes the likeliest token",
           real_number(0, kUnbounded));
  add_real(app, "--top-p", sampling.top_p, "Keep the likeliest tokens up to this total",
           real_number(0, 1));
  add_count(app, "--top-k", sampling.top_k, "Keep this many tokens; 0 keeps all", whole_number(0));
  add_real(app, "--min-p", sampling.min_p, "Drop tokens below this share of the likeliest",
           real_number(0, 1));
  add_real(app, "--repetition-penalty", sampling.repetition_penalty,
           "Scale down tokens already seen; 1 is off", real_number(0.01, 100));
  add_real(app, "--presence-penalty", sampling.presence_penalty,
           "Subtract this from tokens already generated", real_number(-2, 2));
  add_real(app, "--frequency-penalty", sampling.frequency_penalty,
           "Subtract this for each time a token was generated", real_number(-2, 2));
  add_count(app, "--seed", sampling.seed, "Make the reply repeatable",
            whole_number(0, std::numeric_limits<std::uint64_t>::max()));
  add_repeated(app, "--stop", sampling.stop, "Stop before this text; can be repeated")
      ->type_name("TEXT");
  app.add_flag("--ignore-eos", sampling.ignore_eos, "Go on past the end of the reply");
  add_count(app, "--logprobs", sampling.logprobs,
            "Report each token's log-probability, and its N likeliest rivals", whole_number(0, 64))
      ->needs(json);
}

void add_run(CLI::App& parent) {
  auto [app, options] = Command(parent, "run", "Answer a prompt, or chat", run);
  add_model(app, options->model);
  add_text(app, "PROMPT", options->prompt, "Piped input joins it. With neither, chats");
  CLI::Option* raw =
      app.add_flag("--raw", options->raw, "Continue the text, with no chat template");
  add_text(app, "--system", options->system, "The system message")
      ->type_name("TEXT")
      ->excludes(raw);
  add_text(app, "--messages", options->messages_path, "A conversation, as OpenAI's JSON messages")
      ->type_name("FILE")
      ->excludes(raw);
  app.add_flag("--no-think", options->sampling.no_think, "Ask the model not to reason first")
      ->excludes(raw);
  add_count(app, "--context", options->context, "Most tokens to hold (default: the model's limit)",
            whole_number(1));
  app.add_flag("--truncate", options->truncate, "Drop the oldest turns if the context is too small")
      ->excludes(raw);
  add_text(app, "--session", options->session_path, "Go on from this file, and save to it")
      ->type_name("FILE");
  app.add_flag("--no-speculate", options->sampling.no_speculate,
               "Decode one token at a time; the reply is the same");
  app.add_flag("-q,--quiet", options->quiet, "Print no statistics and no reasoning");
  add_sampling(app, options->sampling, add_json(app, options->json));
  add_structure(app, options->structure, raw);
}

void add_serve(CLI::App& parent) {
  auto [app, options] =
      Command(parent, "serve", "Serve OpenAI's API, and a page to chat on", serve);
  server::Options& server = options->server;
  app.add_option("MODEL", options->names, "The models to serve (default: all in the store)")
      ->type_name("");
  add_running(app, options->model);
  add_count(app, "--context", server.context, "Most tokens to hold (default: the model's limit)",
            whole_number(1));
  add_repeated(app, "--alias", server.aliases, "Another name for the first model")
      ->type_name("NAME");
  app.add_option("--api-key", server.api_key, "What clients must send (default: $SEDUM_API_KEY)")
      ->type_name("KEY");
  add_repeated(app, "--allow-host", server.allowed_hosts, "A name that clients reach it by")
      ->type_name("NAME");
  add_repeated(app, "--allow-origin", server.allowed_origins, "A web site that may use it")
      ->type_name("ORIGIN");
  add_json(app, options->json);
  app.option_defaults()->always_capture_default();
  app.add_option("--host", server.host, "The address to listen at; beyond loopback, needs a key")
      ->type_name("ADDRESS");
  add_count(app, "--port", server.port, "0 takes any that is free", whole_number(0, 65535));
  add_count(app, "--parallel", server.parallel, "Requests that compute at once",
            whole_number(1, 256));
  add_count(app, "--queue", server.queue, "Requests that may wait; more get 429",
            whole_number(0, 4096));
  add_count(app, "--ping", server.ping_seconds,
            "Seconds of silence before a stream gets a comment; 0 for none", whole_number(0));
}

void add_pull(CLI::App& parent) {
  auto [app, options] = Command(parent, "pull", "Download, convert and check a model", pull);
  add_model_name(app, options->model);
  add_conversion(app, options->model);
  add_json(app, options->json);
}

void add_list(CLI::App& parent) {
  auto [app, options] = Command(parent, "list", "List the stored models", list);
  app.alias("ls");
  add_json(app, options->json);
}

void add_models(CLI::App& parent) {
  auto [app, options] = Command(parent, "models", "List the models that have short names", models);
  add_json(app, options->json);
}

void add_rm(CLI::App& parent) {
  auto [app, options] = Command(parent, "rm", "Remove models from the store", rm);
  app.add_option("MODEL", options->names, "Names as `sedum list` shows them")
      ->type_name("")
      ->required();
  app.add_option("--quant", options->quant, "Remove only this precision");
}

void add_convert(CLI::App& parent) {
  auto [app, options] = Command<WriteOptions>(parent, "convert", "Write a .sedum file", convert);
  app.add_option("SOURCE", options->source.name,
                 "A checkpoint folder, a GGUF file or a name to download")
      ->type_name("")
      ->required();
  app.add_option("-o,--output", options->destination, "The file to write")
      ->type_name("FILE")
      ->required();
  add_conversion(app, options->source);
  add_real(app, "--bits", options->source.bits,
           "Let an int4 file grow to this many bits a parameter", real_number(1, 32));
  app.add_option("--cache", options->source.cache,
                 "Precision of keys and values (default: by layer)")
      ->type_name("")
      ->check(CLI::IsMember({"int8", "int16", "f32"}));
  app.add_option("--lora", options->source.lora, "A PEFT adapter to merge")->type_name("FOLDER");
  add_json(app, options->json);
}

void add_info(CLI::App& parent) {
  auto [app, options] = Command(parent, "info", "Describe this device, and a model", info);
  CLI::Option* model = add_model(app, options->model)->required(false);
  add_count(app, "--context", options->context, "Give the memory needed for this many tokens",
            whole_number(1));
  app.add_flag("--verify", options->verify, "Check every checksum in the model");
  for (const char* name :
       {"--quant", "--threads", "--backend", "--memory", "--context", "--verify"}) {
    app.get_option(name)->needs(model);
  }
  add_json(app, options->json);
}

void add_tokenize(CLI::App& parent) {
  auto [app, options] =
      Command(parent, "tokenize", "Print the token ids of standard input", tokenize);
  add_model(app, options->model);
  add_json(app, options->json);
}

void add_eval(CLI::App& parent) {
  auto [app, options] = Command(parent, "eval", "Measure a model's quality on a text", eval);
  add_model(app, options->model);
  app.add_option("--text", options->text_path, "The text, in UTF-8")->type_name("FILE")->required();
  add_text(app, "--against", options->against, "The model to compare with; a checkpoint is f32")
      ->type_name("MODEL");
  add_count(app, "--tokens", options->tokens, "Use only the first N tokens", whole_number(2));
  add_json(app, options->json);
}

void add_bench(CLI::App& parent) {
  auto [app, options] = Command(parent, "bench", "Measure a model's speed", bench);
  add_model(app, options->model);
  app.option_defaults()->always_capture_default();
  add_count(app, "-p,--prompt-tokens", options->prompt_tokens, "Tokens to prefill; 0 skips that",
            whole_number(0));
  add_count(app, "-n,--decode-tokens", options->decode_tokens, "Tokens to decode; 0 skips that",
            whole_number(0));
  add_count(app, "-d,--depth", options->depth, "Tokens in the context beforehand", whole_number(0));
  add_count(app, "-r,--repeats", options->repeats, "Runs to take the median of", whole_number(1));
  add_json(app, options->json);
}

std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (!chosen.empty()) {
    const std::string& command = chosen[0]->get_name();
    const std::vector<std::string> extra = chosen[0]->remaining();
    if (command == "run" && !extra.empty() && !extra[0].starts_with('-')) {
      return fmt::format("'{}' follows the prompt; put the whole prompt in quotes", extra[0]);
    }
    return fmt::format("{}; see `sedum {} --help`", error.what(), command);
  }
  const std::vector<std::string> unknown = app.remaining();
  if (unknown.empty()) return "name a command; see `sedum --help`";
  return fmt::format("'{}' is not a command; see `sedum --help`", unknown[0]);
}

}  // namespace

void run_command_line(int argc, char** argv) {
  CLI::App app("Runs language models on this device.", "sedum");
  app.set_version_flag("--version", fmt::format("sedum {}", version()));
  app.require_subcommand(1);
  for (const auto add : {add_run, add_serve, add_models, add_pull, add_list, add_rm, add_convert,
                         add_info, add_tokenize, add_eval, add_bench}) {
    add(app);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& request) {
    print(fmt::format("{}\n", request.what()));
  } catch (const CLI::Success&) {
    print(app.help());
  } catch (const CLI::ParseError& error) {
    throw UsageError(describe_misuse(app, error));
  }
}

}  // namespace sedum::cli
