// Every command and its options. They are defined in commands/, and report failure by throwing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/server.h"

namespace sedum::cli {

// Runs the command that the arguments name, or prints the help that they ask for.
void run_command_line(int argc, char** argv);

// Which model, and how to run it. Empty and zero mean the library's default.
struct ModelChoice {
  std::string name;
  std::string quant;
  std::string backend;
  std::size_t threads = 0;
  std::uint64_t memory = 0;
  std::optional<double> bits;
  std::string cache;
  std::string lora;
  std::optional<std::string> draft;  // The name of a model that drafts for it.
};

// What is not set is left to the model's own defaults.
struct Sampling {
  std::optional<std::int64_t> max_tokens;
  std::optional<double> temperature;
  std::optional<double> top_p;
  std::optional<std::int64_t> top_k;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::optional<std::uint64_t> seed;
  std::optional<std::int64_t> logprobs;
  std::vector<std::string> stop;
  bool ignore_eos = false;
  bool no_think = false;
  bool no_speculate = false;
};

// Without a URL, nothing leaves the device.
struct CloudChoice {
  std::string route;
  std::string url;
  std::string model;
  std::string speech_model;
  std::string calibration_path;
  std::uint64_t budget = 0;
  std::optional<double> timeout;
  bool no_redact = false;
  bool wants_confidence = false;  // Even without a cloud.
  bool no_background_fit = false;
};

// What an answer may be. Those that are paths name files.
struct Structure {
  std::optional<std::string> schema_path;
  std::optional<std::string> regex;
  std::optional<std::string> grammar_path;
  bool any_json = false;
  std::optional<std::string> tools_path;
  std::optional<std::string> tool_choice;
};

// The passages that `run` answers from.
struct Grounding {
  std::optional<std::string> folder;
  std::string model;  // Empty means the index's own.
  std::size_t passages = 0;
  bool may_leave = false;
};

struct RunOptions {
  ModelChoice model;
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  std::optional<std::string> messages_path;
  std::optional<std::string> session_path;
  std::vector<std::string> image_paths;
  std::vector<std::string> sound_paths;
  std::optional<std::string> adapter_folder;
  Grounding grounding;
  bool raw = false;
  bool truncate = false;
  std::size_t context = 0;
  Sampling sampling;
  Structure structure;
  CloudChoice cloud;
  bool is_private = false;
  bool json = false;
  bool quiet = false;
};
void run(const RunOptions& options);

struct ServeOptions {
  std::vector<std::string> names;
  ModelChoice model;  // Without a name.
  std::vector<std::string> adapter_folders;
  server::Options server;
  CloudChoice cloud;
  bool json = false;
};
void serve(const ServeOptions& options);

// What `transcribe` and `listen` have in common.
struct SpeechChoice {
  ModelChoice model;
  std::string language;
  std::optional<std::string> prompt;
  bool translate = false;
  bool timestamps = false;
  CloudChoice cloud;
  std::optional<double> min_confidence;
  bool is_private = false;
  bool json = false;
  bool quiet = false;
};

struct TranscribeOptions {
  SpeechChoice speech;
  std::string path;
  std::string format = "text";
};
void transcribe_file(const TranscribeOptions& options);

struct ListenOptions {
  SpeechChoice speech;
  std::string source;  // "-", or empty for the microphone.
  std::string device = "default";
  std::size_t rate = 16000;
  std::optional<double> pause;
  bool no_partials = false;
};
void listen_live(const ListenOptions& options);

struct EmbedCommand {
  ModelChoice model;
  std::vector<std::string> texts;  // None means the lines of standard input.
  std::string prompt_name;
  std::optional<std::string> prompt;
  std::size_t dimensions = 0;
  bool truncate = false;
  bool normalize = false;
  bool json = false;
};
void embed_texts(const EmbedCommand& options);

inline constexpr std::string_view kDefaultEmbeddingModel = "minilm:l6";

// Each command under `index` takes some of these.
struct IndexCommand {
  std::string folder;
  ModelChoice model;  // Without a name, the index's own.
  std::vector<std::string> paths;
  std::string format;
  std::optional<std::string> query;
  std::size_t limit = 0;
  std::string mode;
  bool json = false;
};
void index_add(const IndexCommand& options);
void index_search(const IndexCommand& options);
void index_remove(const IndexCommand& options);
void index_list(const IndexCommand& options);
void index_info(const IndexCommand& options);

struct PullOptions {
  ModelChoice model;
  bool json = false;
};
void pull(const PullOptions& options);

struct ListOptions {
  bool json = false;
};
void list(const ListOptions& options);
void models(const ListOptions& options);
void microphones(const ListOptions& options);

struct RemoveOptions {
  std::vector<std::string> names;
  std::string quant;
};
void rm(const RemoveOptions& options);

struct ConvertCommand {
  ModelChoice source;
  std::string destination;
  bool json = false;
};
void convert(const ConvertCommand& options);

struct InfoOptions {
  ModelChoice model;
  std::size_t context = 0;
  bool verify = false;
  bool json = false;
};
void info(const InfoOptions& options);

struct TokenizeCommand {
  ModelChoice model;
  bool json = false;
};
void tokenize(const TokenizeCommand& options);

struct EvalOptions {
  ModelChoice model;
  std::string text_path;
  std::optional<std::string> against;
  std::size_t tokens = 0;  // Zero means all.
  bool json = false;
};
void eval(const EvalOptions& options);

struct CalibrateCommand {
  ModelChoice model;
  std::vector<std::string> data_paths;
  std::string destination;
  std::optional<double> cloud_share;
  std::optional<double> error_rate;
  std::size_t max_tokens = 0;
  bool json = false;
};
void calibrate(const CalibrateCommand& options);

struct BenchOptions {
  ModelChoice model;
  std::size_t prompt_tokens = 512;
  std::size_t decode_tokens = 64;
  std::size_t depth = 0;
  std::size_t repeats = 5;
  bool json = false;
};
void bench(const BenchOptions& options);

struct ReportOptions {
  ModelChoice model;
  bool json = false;
};
void report(const ReportOptions& options);

}  // namespace sedum::cli
