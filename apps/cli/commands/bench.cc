// Speed, and its share of what this machine can do. The limits are measured between the runs, so
// that throttling and busy neighbours weigh on both sides of the fraction.
#include "commands/bench.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <span>

#include "commands.h"
#include "loading.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// A session that holds `depth` tokens before each run. The tokens are random, since speed does not
// depend on them, and the same every time.
class Workload {
 public:
  Workload(const Model& model, std::size_t depth, std::size_t longest_run)
      : session_(model, {.context = depth + longest_run}),
        depth_(depth),
        tokens_(depth + longest_run),
        logits_(model.vocabulary_size()) {
    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): runs should be alike.
    for (Token& token : tokens_) token = static_cast<Token>(random() % logits_.size());
    if (depth > 0) session_.feed(std::span(tokens_).first(depth));
  }

  // Tokens a second for `count` tokens, fed `step` at a time with one row of logits for each feed.
  double measure(std::size_t count, std::size_t step) {
    session_.truncate(depth_);
    session_.feed({});  // Computes again whatever the state could not be cut back to.
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t done = 0; done < count; done += step) {
      session_.feed(std::span(tokens_).subspan(depth_ + done, step), logits_);
    }
    return count / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  Session session_;
  std::size_t depth_;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
};

struct Samples {
  std::vector<double> prefill_tps;
  std::vector<double> decode_tps;
  std::vector<double> int8_macs_per_second;
  std::vector<double> bytes_per_second;
};

Samples take_samples(const Model& model, const BenchOptions& options) {
  const std::size_t prompt = options.prompt_tokens;
  const std::size_t decode = options.decode_tokens;
  Workload workload(model, options.depth, std::max<std::size_t>({prompt, decode, 1}));
  // Untimed, to bring in the pages of the weights and the scratch.
  workload.measure(std::max<std::size_t>(prompt, 1), std::max<std::size_t>(prompt, 1));

  ProgressBar bar;
  Samples samples;
  for (std::size_t repeat = 0; repeat < options.repeats; ++repeat) {
    bar.update({.stage = "Measuring", .done = repeat, .total = options.repeats});
    if (prompt > 0) samples.prefill_tps.push_back(workload.measure(prompt, prompt));
    const auto limits = parse<DeviceLimits>(model.measure_limits());
    samples.int8_macs_per_second.push_back(limits.int8_macs_per_second);
    samples.bytes_per_second.push_back(limits.bytes_per_second);
    if (decode > 0) samples.decode_tps.push_back(workload.measure(decode, 1));
  }
  return samples;
}

// The work that is really done: what only the logits need is done for the last token alone.
double prefill_macs_per_token(const ModelInfo& model, double count, double depth) {
  const MacCounts& macs = model.macs;
  const double window = model.window;
  double total = count * macs.body - (count - 1) * macs.last_rows_only + macs.head;
  for (std::size_t row = 1; row <= static_cast<std::size_t>(count); ++row) {
    const double keys = depth + static_cast<double>(row);
    const double skipped = static_cast<double>(row) < count ? 1 : 0;
    total += keys * (macs.attention - skipped * macs.last_rows_attention) +
             std::min(keys, window) * (macs.window - skipped * macs.last_rows_window);
  }
  return total / std::max(count, 1.0);
}

double decode_bytes_per_token(const ModelInfo& model, double count, double depth) {
  const double mean_context = depth + (count + 1) / 2;
  return model.weight_bytes_per_token + model.state_bytes_per_token * mean_context;
}

Json conditions_of(const ModelInfo& model) {
  return {{"quant", model.quant},
          {"backend", model.backend},
          {"kernels", model.kernels},
          {"threads", model.threads}};
}

std::string describe_conditions(const ModelInfo& model) {
  return fmt::format("{} on {}, {} kernels, {} threads", model.quant, model.backend, model.kernels,
                     model.threads);
}

// Prefill or decode. One that was skipped has no speed.
struct Phase {
  std::optional<double> tokens_per_second;
  std::optional<double> work_per_second;  // In multiply-adds for prefill, and in bytes for decode.
  std::optional<double> share;            // Of the machine's limit.
};

Phase summarise(const ModelInfo& model, std::string_view name, const std::vector<double>& runs,
                double work_per_token, double limit) {
  if (runs.empty()) return {};
  Phase phase{median(runs), median(runs) * work_per_token};
  // The limits are the processor's, and say nothing of an accelerator.
  for (const auto& [work, place] : model.placement) {
    if (work == name && (place.backend == "cpu" || place.backend == "reference"))
      phase.share = *phase.work_per_second / limit;
  }
  return phase;
}

Json speeds_of(const ModelInfo& model, const BenchOptions& options, const Samples& samples) {
  const double peak = median(samples.int8_macs_per_second);
  const double bandwidth = median(samples.bytes_per_second);
  const Phase prefill =
      summarise(model, "prefill", samples.prefill_tps,
                prefill_macs_per_token(model, options.prompt_tokens, options.depth), peak);
  const Phase decode =
      summarise(model, "decode", samples.decode_tps,
                decode_bytes_per_token(model, options.decode_tokens, options.depth), bandwidth);
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json result = conditions_of(model);
  result.update({{"prompt_tokens", options.prompt_tokens},
                 {"decode_tokens", options.decode_tokens},
                 {"depth", options.depth},
                 {"prefill_tps", or_null(prefill.tokens_per_second)},
                 {"prefill_share", or_null(prefill.share)},
                 {"decode_tps", or_null(decode.tokens_per_second)},
                 {"decode_share", or_null(decode.share)},
                 {"decode_bytes_per_second", or_null(decode.work_per_second)},
                 {"int8_macs_per_second", peak},
                 {"bytes_per_second", bandwidth},
                 {"prefill_tps_runs", samples.prefill_tps},
                 {"decode_tps_runs", samples.decode_tps}});
  return result;
}

void print_phase(const Json& speeds, const std::string& name, std::size_t count,
                 const std::string& limit) {
  const std::vector<double> runs = speeds[name + "_tps_runs"];
  if (runs.empty()) return;
  const auto [slowest, fastest] = std::ranges::minmax(runs);
  const Json& share = speeds[name + "_share"];
  print(fmt::format(
      "{:<8}{:>5} tokens {:>9.1f} tokens/s ({:.1f} to {:.1f}){}\n", name, count, median(runs),
      slowest, fastest,
      share.is_null() ? "" : fmt::format(", {:.0f}% of {}", 100 * share.get<double>(), limit)));
}

void print_speeds(const ModelInfo& model, const BenchOptions& options, const Json& speeds) {
  if (options.json) return print_json(speeds);
  print(fmt::format("{}, depth {}, median of {}\n", describe_conditions(model), options.depth,
                    options.repeats));
  print_phase(speeds, "prefill", options.prompt_tokens,
              fmt::format("{:.0f} GMAC/s", speeds["int8_macs_per_second"].get<double>() / 1e9));
  print_phase(speeds, "decode", options.decode_tokens,
              fmt::format("{:.1f} GB/s", speeds["bytes_per_second"].get<double>() / 1e9));
}

// Sentences of a usual length, until they have about `tokens` between them.
std::vector<std::string> sentences_for(const Model& model, std::size_t tokens) {
  const std::vector<std::string> one{
      "The old lighthouse keeper rowed to the mainland every spring."};
  const std::size_t each =
      parse<EmbeddingUsage>(embed(model, one, {.truncate = true}).usage).tokens;
  return std::vector(std::max<std::size_t>(tokens / each, 1), one[0]);
}

void bench_embedding(LoadedModel& loaded, const BenchOptions& options) {
  if (options.prompt_tokens == 0 || options.depth > 0) {
    throw UsageError("an embedding model has no context and does not decode; set only -p and -r");
  }
  const std::vector<std::string> texts = sentences_for(loaded.model, options.prompt_tokens);
  // This first run is not timed.
  const std::size_t tokens =
      parse<EmbeddingUsage>(embed(loaded.model, texts, {.truncate = true}).usage).tokens;
  std::vector<double> runs;
  ProgressBar bar;
  for (std::size_t repeat = 0; repeat < options.repeats; ++repeat) {
    bar.update({.stage = "Measuring", .done = repeat, .total = options.repeats});
    const auto start = std::chrono::steady_clock::now();
    embed(loaded.model, texts, {.truncate = true});
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    runs.push_back(tokens / took.count());
  }
  bar.erase();
  refresh(loaded);

  const double texts_per_second = median(runs) * texts.size() / tokens;
  Json result = conditions_of(loaded.info);
  result.update({{"texts", texts.size()},
                 {"prompt_tokens", tokens},
                 {"texts_per_second", texts_per_second},
                 {"prefill_tps", median(runs)},
                 {"prefill_tps_runs", runs}});
  if (options.json) return print_json(result);
  const auto [slowest, fastest] = std::ranges::minmax(runs);
  print(fmt::format("{}, median of {}\n", describe_conditions(loaded.info), options.repeats));
  print(
      fmt::format("embed   {:>5} tokens {:>9.1f} tokens/s ({:.1f} to {:.1f}), {:.1f} sentences/s\n",
                  tokens, median(runs), slowest, fastest, texts_per_second));
}

}  // namespace

Json measure_chat_speed(LoadedModel& loaded, const BenchOptions& options) {
  const Samples samples = take_samples(loaded.model, options);
  refresh(loaded);
  return speeds_of(loaded.info, options, samples);
}

void bench(const BenchOptions& options) {
  const std::size_t longest_run = std::max(options.prompt_tokens, options.decode_tokens);
  if (longest_run == 0) throw UsageError("-p and -n are both 0, so there is nothing to measure");

  LoadedModel loaded = load_model(options.model);
  if (loaded.info.task == Task::kEmbed) return bench_embedding(loaded, options);
  if (loaded.info.task == Task::kDraft) throw Failure("a draft head cannot run by itself");
  if (loaded.info.task != Task::kChat)
    throw Failure("this is a speech model; `sedum transcribe` prints its speed");
  const std::size_t context = loaded.info.context_length;
  if (options.depth + longest_run > context) {
    throw Failure("this needs a context of {} tokens and the model has {}; lower -p, -n or -d",
                  options.depth + longest_run, context);
  }
  print_speeds(loaded.info, options, measure_chat_speed(loaded, options));
  if (loaded.info.takes_images) {
    print_note("This is for text alone; `sedum run --image` prints the speed with a picture.\n");
  }
}

}  // namespace sedum::cli
