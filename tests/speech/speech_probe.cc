// Shows what the C ABI does not: a speech model's features and logits, as floats on standard
// output.
//
//   speech_probe FILE BACKEND THREADS STEP [TOKEN...] < SAMPLES
//
// A step of zero gives the features. Otherwise any tokens are fed that many at a time.
#include <cstdio>
#include <nlohmann/json.hpp>

#include "media/log_mel.h"
#include "runtime/model.h"

namespace sedum {
namespace {

void write(const std::vector<float>& values) {
  std::fwrite(values.data(), sizeof(float), values.size(), stdout);
}

Status probe(std::span<const std::string> arguments) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(arguments[0]));
  SEDUM_ASSIGN(const auto model, Model::open(std::move(mapping), arguments[0],
                                             {arguments[1], std::stoul(arguments[2])}));
  std::vector<float> samples;
  for (float sample = 0; std::fread(&sample, sizeof sample, 1, stdin) == 1;)
    samples.push_back(sample);
  const ModelSpec& graph = model->spec();
  const std::vector<float> frames = LogMel(*graph.hearing, model->kernels()).of(samples);
  const std::size_t step = std::stoul(arguments[3]);
  if (step == 0) {
    write(frames);
    return {};
  }

  const std::unique_ptr<State> state = model->new_state();
  const auto run = [&](Step work) -> Status {
    std::vector<float> logits(work.logit_rows * graph.vocabulary_size);
    work.state = state.get();
    work.logits = logits.data();
    SEDUM_TRY(model->run(work));
    if (!logits.empty()) write(logits);
    return {};
  };
  // What an earlier, longer utterance left behind must not matter.
  const std::vector<float> earlier(
      graph.hearing->most_samples() / kFrameSamples * graph.hearing->bins, 1);
  if (graph.parameters() < 1'000'000) SEDUM_TRY(run({.frames = earlier}));
  const std::size_t rows = graph.hearing->rows_for(frames.size() / graph.hearing->bins);
  SEDUM_TRY(run({.logit_rows = graph.has_decoder() ? 0 : rows, .frames = frames}));
  std::vector<Token> tokens;
  for (const std::string& token : arguments.subspan(4)) tokens.push_back(std::stoi(token));
  for (std::size_t first = 0; first < tokens.size(); first += step) {
    const std::size_t count = std::min(step, tokens.size() - first);
    SEDUM_TRY(run({.tokens = std::span(tokens).subspan(first, count),
                   .position = first,
                   .logit_rows = count}));
  }
  if (model->backend_name() == arguments[1]) return {};
  return fail(ErrorKind::kInternal, "it fell back: {}", dump_json(model->describe()));
}

}  // namespace
}  // namespace sedum

int main(int count, char** values) try {
  const sedum::Status status = sedum::probe(std::vector<std::string>(values + 1, values + count));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.error().message.c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
