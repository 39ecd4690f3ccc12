// Shows what the C ABI does not: a speech model's features and logits, as floats on standard
// output.
//
//   speech_probe FILE BACKEND THREADS STEP [TOKEN...] < SAMPLES
//
// A step of zero gives the features. Otherwise any tokens are fed that many at a time.
#include <cstdio>
#include <nlohmann/json.hpp>

#include "media/log_mel.h"
#include "runtime/executor.h"
#include "support/probe_main.h"

namespace sedum {
namespace {

void write(const std::vector<float>& values) {
  std::fwrite(values.data(), sizeof(float), values.size(), stdout);
}

Status probe(std::span<const std::string> arguments) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(arguments[0]));
  SEDUM_ASSIGN(const auto model, Model::open(std::move(mapping), arguments[0]));
  SEDUM_ASSIGN(const auto executor,
               Executor::create(model, {arguments[1], std::stoul(arguments[2])}));
  std::vector<float> samples;
  for (float sample = 0; std::fread(&sample, sizeof sample, 1, stdin) == 1;)
    samples.push_back(sample);
  const ModelSpec& spec = model->spec();
  const AudioConfig& audio = *spec.audio;
  const std::vector<float> frames = LogMel(audio, executor->kernels()).of(samples);
  const std::size_t step = std::stoul(arguments[3]);
  if (step == 0) {
    write(frames);
    return {};
  }

  const std::unique_ptr<State> state = executor->new_state();
  const auto run = [&](const Graph* graph, const StepInput& input, std::size_t rows) -> Status {
    std::vector<float> logits(rows * spec.vocabulary_size);
    SEDUM_TRY(executor->run({graph, state.get(), input, {rows, logits.data()}}));
    if (!logits.empty()) write(logits);
    return {};
  };
  // What an earlier, longer utterance left behind must not matter.
  const Graph* encoder = spec.encoder();
  const std::vector<float> earlier(audio.most_samples() / kFrameSamples * audio.bins, 1);
  if (spec.parameters() < 1'000'000) SEDUM_TRY(run(encoder, {.values = earlier}, 0));
  SEDUM_TRY(run(encoder, {.values = frames},
                encoder->result ? encoder->input.step_rows(frames.size()) : 0));
  std::vector<Token> tokens;
  for (const std::string& token : arguments.subspan(4)) tokens.push_back(std::stoi(token));
  for (std::size_t first = 0; first < tokens.size(); first += step) {
    const std::size_t count = std::min(step, tokens.size() - first);
    SEDUM_TRY(run(spec.decoder(),
                  {.tokens = std::span(tokens).subspan(first, count), .position = first}, count));
  }
  if (executor->backend_name() == arguments[1]) return {};
  return fail(ErrorKind::kInternal, "it fell back: {}", dump_json(executor->describe()));
}

}  // namespace
}  // namespace sedum

int main(int count, char** values) { return sedum::run_probe(sedum::probe, count, values); }
