// The whole command line, in the one file that pays for compiling CLI11.
#include <algorithm>
#include <array>

#include "commands.h"
#include "option_kinds.h"
#include "output.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {
namespace {

constexpr std::uint64_t kMaxThreads = 256;

CLI::Option* add_json(CLI::App& app, bool& json) {
  return app.add_flag("--json", json, "Print the result as JSON");
}

void add_conversion(CLI::App& app, ModelChoice& model) {
  add_choice(app, "--quant", model.quant,
             "Precision of the weights (default: int4, or int5 at 1.5 to 2 billion parameters; "
             "int8 for embedding models and Whisper; for GGUF, original)",
             {"int3", "int4", "int5", "int6", "int8", "f32", "original"});
  add_count(app, "--threads", model.threads, "Threads (default: the cores that are available)",
            whole_number(1, kMaxThreads));
  add_count(app, "--memory", model.memory, "Most memory to use, weights included, such as 512M",
            byte_size())
      ->type_name("SIZE");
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
  add_choice(app, "--backend", model.backend,
             "What computes the model (default: auto); measure times them all, for auto to go by",
             {"auto", "measure", "cpu", "reference", "npu", "vulkan"});
}

CLI::Option* add_model(CLI::App& app, ModelChoice& model) {
  CLI::Option* name = add_model_name(app, model);
  add_running(app, model);
  return name;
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

// Gives the option that the others need.
CLI::Option* add_cloud(CLI::App& app, CloudChoice& cloud) {
  app.option_defaults()
      ->group("CLOUD (its key comes from $SEDUM_CLOUD_API_KEY)")
      ->always_capture_default(false);
  CLI::Option* url =
      app.add_option("--cloud-url", cloud.url, "An OpenAI-compatible API to hand hard requests to")
          ->type_name("URL");
  add_choice(app, "--route", cloud.route, "Where to answer (default: auto)",
             {"local", "auto", "cloud"});
  app.add_option("--cloud-model", cloud.model, "The model to ask for there")
      ->type_name("NAME")
      ->needs(url);
  add_count(app, "--cloud-budget", cloud.budget, "Most cloud tokens to use, in and out",
            whole_number(1, std::numeric_limits<std::int64_t>::max()))
      ->needs(url);
  add_real(app, "--cloud-timeout", cloud.timeout, "Seconds of silence to bear (default: 20)",
           real_number(0.01, 3600))
      ->needs(url);
  app.add_flag("--no-redact", cloud.no_redact, "Send personal data and secrets as they are")
      ->needs(url);
  return url;
}

CLI::Option* add_chat_cloud(CLI::App& app, CloudChoice& cloud) {
  CLI::Option* url = add_cloud(app, cloud);
  app.add_option("--calibration", cloud.calibration_path, "From `sedum calibrate -o`")
      ->type_name("FILE");
  app.add_flag("--confidence", cloud.wants_confidence, "Judge each answer, even without a cloud");
  app.add_flag("--no-background-fit", cloud.no_background_fit, "Do not calibrate while idle");
  return url;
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
            "Report each token's log-probability, and the N likeliest tokens", whole_number(0, 64))
      ->needs(json);
}

void add_grounding(CLI::App& app, Grounding& grounding, CLI::Option* raw) {
  app.option_defaults()->group("DOCUMENTS");
  CLI::Option* index =
      add_text(app, "--index", grounding.folder, "Answer from this index, and name the sources")
          ->type_name("DIR")
          ->excludes(raw);
  add_count(app, "--passages", grounding.passages, "How many to answer from (default: 5)",
            whole_number(1))
      ->needs(index);
  app.add_option("--index-model", grounding.model, "Its embedding model, if that has moved")
      ->type_name("MODEL")
      ->needs(index);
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
  add_repeated(app, "--image", options->image_paths, "A picture to ask about; can be repeated")
      ->type_name("FILE")
      ->excludes(raw);
  add_repeated(app, "--audio", options->sound_paths, "A sound to ask about; can be repeated")
      ->type_name("FILE")
      ->excludes(raw);
  add_text(app, "--lora", options->adapter_folder, "A LoRA adapter, as PEFT saves it")
      ->type_name("FOLDER");
  app.add_flag("--no-think", options->sampling.no_think, "Ask the model not to reason first")
      ->excludes(raw);
  add_count(app, "--context", options->context, "Most tokens to hold (default: the model's limit)",
            whole_number(1));
  app.add_flag("--truncate", options->truncate, "Drop the oldest turns if the context is too small")
      ->excludes(raw);
  add_text(app, "--session", options->session_path, "Go on from this file, and save to it")
      ->type_name("FILE");
  CLI::Option* no_speculate = app.add_flag("--no-speculate", options->sampling.no_speculate,
                                           "Decode one token at a time; the reply is the same");
  add_text(app, "--draft", options->model.draft, "A smaller model of its family, to draft tokens")
      ->type_name("MODEL")
      ->excludes(no_speculate);
  app.add_flag("-q,--quiet", options->quiet, "Print no statistics and no reasoning");
  add_sampling(app, options->sampling, add_json(app, options->json));
  add_structure(app, options->structure, raw);
  add_grounding(app, options->grounding, raw);
  add_chat_cloud(app, options->cloud);
  app.add_flag("--private", options->is_private, "Never leave the device");
  app.add_flag("--share-passages", options->grounding.may_leave,
               "Let a conversation with passages from an index leave too");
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
  add_repeated(app, "--lora", options->adapter_folders,
               "A LoRA adapter for MODEL, served under its folder's name; can be repeated")
      ->type_name("FOLDER");
  add_text(app, "--draft", options->model.draft, "A smaller model of its family, to draft tokens")
      ->type_name("MODEL");
  add_repeated(app, "--alias", server.aliases, "Another name for the first model")
      ->type_name("NAME");
  app.add_option("--api-key", server.api_key, "What clients must send (default: $SEDUM_API_KEY)")
      ->type_name("KEY");
  add_repeated(app, "--allow-host", server.allowed_hosts, "A name that clients reach it by")
      ->type_name("NAME");
  add_repeated(app, "--allow-origin", server.allowed_origins, "A web site that may use it")
      ->type_name("ORIGIN");
  app.add_option("--manage-models", server.manages_models,
                 "Let clients download and remove models; by default, only on loopback")
      ->type_name("yes|no");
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
  CLI::Option* url = add_chat_cloud(app, options->cloud);
  app.add_option("--cloud-speech-model", options->cloud.speech_model,
                 "The same for speech; without it, no sound leaves")
      ->type_name("NAME")
      ->needs(url);
}

void add_speech(CLI::App& app, SpeechChoice& speech) {
  app.add_option("--language", speech.language, "What is spoken, such as de (default: detected)")
      ->type_name("CODE");
  app.add_flag("--translate", speech.translate, "Write it in English");
  add_text(app, "--prompt", speech.prompt, "Names and spellings to expect")->type_name("TEXT");
  app.add_flag("--timestamps", speech.timestamps, "Time each phrase and each word");
  app.add_flag("-q,--quiet", speech.quiet, "Print no progress and no statistics");
  add_json(app, speech.json);
  CLI::Option* url = add_cloud(app, speech.cloud);
  add_real(app, "--min-confidence", speech.min_confidence, "Hand off segments less sure than this",
           real_number(0, 1))
      ->needs(url);
  app.add_flag("--private", speech.is_private, "Never leave the device");
}

void add_transcribe(CLI::App& parent) {
  auto [app, options] =
      Command(parent, "transcribe", "Write down the speech in a recording", transcribe_file);
  add_model(app, options->speech.model);
  app.add_option("FILE", options->path,
                 "A recording in any common format; - or none is standard input")
      ->type_name("");
  add_choice(app, "--format", options->format, "What to write (default: text)",
             {"text", "srt", "vtt", "json"});
  add_speech(app, options->speech);
}

void add_listen(CLI::App& parent) {
  auto [app, options] = Command(parent, "listen", "Write down live speech", listen_live);
  add_model(app, options->speech.model);
  app.add_option("SOURCE", options->source,
                 "- for mono s16le on standard input (default: the microphone)")
      ->type_name("")
      ->check(CLI::IsMember({"-"}));
  app.add_option("--device", options->device, "A name from `sedum microphones`, or of ALSA's")
      ->type_name("NAME");
  add_count(app, "--rate", options->rate, "Samples in a second (default: 16000)",
            whole_number(2000, 768000));
  add_real(app, "--pause", options->pause,
           "Seconds of silence that end an utterance (default: 0.8, or less if it is complete)",
           real_number(0.1, 10));
  app.add_flag("--no-partials", options->no_partials,
               "Give only final text, which takes less power");
  add_speech(app, options->speech);
}

void add_microphones(CLI::App& parent) {
  auto [app, options] = Command(parent, "microphones", "List what listen can record", microphones);
  add_json(app, options->json);
}

void add_embed(CLI::App& parent) {
  auto [app, options] = Command(parent, "embed", "Turn texts into vectors", embed_texts);
  add_model(app, options->model);
  add_texts(app, "TEXT", options->texts, "With none, each line of standard input is one");
  CLI::Option* named = app.add_option("--prompt-name", options->prompt_name,
                                      "One of the model's prompts, such as query or document")
                           ->type_name("NAME");
  add_text(app, "--prompt", options->prompt, "Text of your own to put before each")
      ->type_name("TEXT")
      ->excludes(named);
  add_count(app, "--dimensions", options->dimensions, "Keep only each vector's first values",
            whole_number(1));
  app.add_flag("--normalize", options->normalize, "Give unit vectors, even if the model does not");
  app.add_flag("--truncate", options->truncate, "Cut a text that is too long, instead of failing");
  add_json(app, options->json);
}

Command<IndexCommand> add_index_command(CLI::App& index, const char* name, const char* summary,
                                        void (*body)(const IndexCommand&)) {
  Command command(index, name, summary, body);
  command.app.add_option("DIR", command.options->folder, "The index's own folder")
      ->type_name("")
      ->required();
  add_json(command.app, command.options->json);
  return command;
}

void add_index_add(CLI::App& index) {
  auto [app, options] =
      add_index_command(index, "add", "Add or update text and Markdown files", index_add);
  add_texts(app, "PATH", options->paths, "Files, and folders to look through")->required();
  add_choice(app, "--format", options->format, "How to read them (default: by their extensions)",
             {"text", "markdown"});
  app.add_option("--model", options->model.name,
                 fmt::format("The embedding model (default: the index's own, else {})",
                             kDefaultEmbeddingModel))
      ->type_name("MODEL");
  add_running(app, options->model);
}

void add_index_search(CLI::App& index) {
  auto [app, options] =
      add_index_command(index, "search", "Find the passages that best fit a query", index_search);
  add_text(app, "QUERY", options->query, "A question, or words to look for")->required();
  add_count(app, "-n,--limit", options->limit, "How many to give (default: 5)", whole_number(1));
  add_choice(app, "--mode", options->mode, "What to go by (default: hybrid, which is both)",
             {"hybrid", "vectors", "keywords"});
  app.add_option("--model", options->model.name, "The index's embedding model, if that has moved")
      ->type_name("MODEL");
  add_running(app, options->model);
}

void add_index_remove(CLI::App& index) {
  auto [app, options] = add_index_command(index, "remove", "Remove documents", index_remove);
  app.alias("rm");
  add_texts(app, "PATH", options->paths, "Documents, and folders that they came from")->required();
}

void add_index(CLI::App& parent) {
  CLI::App& index = *parent.add_subcommand("index", "Keep and search an index of your documents");
  index.require_subcommand(1);
  add_index_add(index);
  add_index_search(index);
  add_index_remove(index);
  add_index_command(index, "list", "List the documents", index_list).app.alias("ls");
  add_index_command(index, "info", "Describe the index", index_info);
}

void add_calibrate(CLI::App& parent) {
  auto [app, options] = Command<CalibrateCommand>(
      parent, "calibrate", "Teach the router when a model is wrong", calibrate);
  add_model(app, options->model);
  CLI::Option* data =
      add_repeated(app, "--data", options->data_paths,
                   "JSON lines of prompt and answer; can be repeated (default: built in)")
          ->type_name("FILE");
  CLI::Option* share = add_real(app, "--cloud-share", options->cloud_share,
                                "Hand off this share of requests", real_number(0, 1))
                           ->needs(data);
  add_real(app, "--error-rate", options->error_rate, "Hand off as few as leave this share wrong",
           real_number(0, 1))
      ->needs(data)
      ->excludes(share);
  add_count(app, "--max-tokens", options->max_tokens, "For each reply (default: 384)",
            whole_number(1))
      ->needs(data);
  app.add_option("-o,--output", options->destination,
                 "A file to write, or a .sedum copy to put it in (default: in the store)")
      ->type_name("FILE");
  add_json(app, options->json);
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
  auto [app, options] = Command<ConvertCommand>(parent, "convert", "Write a .sedum file", convert);
  app.add_option("SOURCE", options->source.name,
                 "A checkpoint folder, a GGUF file or a name to download")
      ->type_name("")
      ->required();
  app.add_option("-o,--output", options->destination, "The file to write")
      ->type_name("FILE")
      ->required();
  add_conversion(app, options->source);
  add_real(app, "--bits", options->source.bits,
           "Share this many bits a parameter among widths of 3 to 8", real_number(1, 32));
  app.add_option("--cache", options->source.cache,
                 "Precision of keys and values (default: by layer)")
      ->type_name("")
      ->check(CLI::IsMember({"k8v4", "int8", "int16", "f32"}));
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

void add_report(CLI::App& parent) {
  auto [app, options] = Command(parent, "report", "Test and time this device, for a bug", report);
  add_model_name(app, options->model)->required(false);
  add_count(app, "--threads", options->model.threads, "Threads to time it with",
            whole_number(1, kMaxThreads));
  add_json(app, options->json);
}

struct CommandEntry {
  std::string_view name;
  void (*add)(CLI::App& parent);
};

// In the order of --help.
constexpr CommandEntry kCommands[] = {{"run", add_run},
                                      {"serve", add_serve},
                                      {"transcribe", add_transcribe},
                                      {"listen", add_listen},
                                      {"microphones", add_microphones},
                                      {"embed", add_embed},
                                      {"index", add_index},
                                      {"models", add_models},
                                      {"pull", add_pull},
                                      {"list", add_list},
                                      {"rm", add_rm},
                                      {"convert", add_convert},
                                      {"info", add_info},
                                      {"tokenize", add_tokenize},
                                      {"eval", add_eval},
                                      {"bench", add_bench},
                                      {"report", add_report},
                                      {"calibrate", add_calibrate}};

std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* chosen = &app;
  std::string command = app.get_name();
  while (!chosen->get_subcommands().empty()) {
    chosen = chosen->get_subcommands()[0];
    command += " " + chosen->get_name();
  }
  std::vector<std::string> extra = chosen->remaining();
  for (std::string& each : extra) each = unguarded(each);
  if (chosen->get_require_subcommand_min() > 0) {
    if (extra.empty()) return fmt::format("name a command; see `{} --help`", command);
    return fmt::format("'{}' is not a command; see `{} --help`", extra[0], command);
  }
  const bool takes_text = command == "sedum run" || command == "sedum index search";
  if (takes_text && !extra.empty() && !extra[0].starts_with('-')) {
    return fmt::format("'{0}' follows the {1}; put the whole {1} in quotes", extra[0],
                       command == "sedum run" ? "prompt" : "query");
  }
  return fmt::format("{}; see `{} --help`", error.what(), command);
}

}  // namespace

void run_command_line(int argc, char** argv) {
  CLI::App app("Runs language, vision, speech and embedding models on this device.", "sedum");
  app.set_version_flag("--version", fmt::format("sedum {}", version()));
  app.require_subcommand(1);
  app.allow_windows_style_options(false);  // A prompt or a path may start with a slash.
  // Declaring every command's options would add to each start, so only help and errors do that.
  const std::string_view named = argc > 1 ? argv[1] : "";
  const bool is_known = std::ranges::count(kCommands, named, &CommandEntry::name) > 0;
  for (const auto& [name, add] : kCommands) {
    if (!is_known || name == named) add(app);
  }

  try {
    parse_literally(app, std::span(argv, argc).subspan(std::min(argc, 1)));
  } catch (const CLI::CallForVersion& request) {
    print(fmt::format("{}\n", request.what()));
  } catch (const CLI::Success&) {
    print(app.help());
  } catch (const CLI::ParseError& error) {
    throw UsageError(describe_misuse(app, error));
  }
}

}  // namespace sedum::cli
