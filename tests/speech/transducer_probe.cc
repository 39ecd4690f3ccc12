// Shows what the C ABI does not of a transducer, as floats on standard output.
//
//   transducer_probe FILE BACKEND CHUNK PIECE rows|tokens < SAMPLES
//
// `rows` gives the encoder's, and `tokens` gives each token and then its row. With a CHUNK above
// zero the sound is streamed, PIECE samples at a time.
#include <cstdio>

#include "speech/encoder_stream.h"
#include "speech/search.h"
#include "support/probe_main.h"

namespace sedum {
namespace {

Result<std::vector<float>> rows_of(speech::SpeechSession& session, std::span<const float> samples,
                                   std::size_t chunk, std::size_t piece) {
  if (chunk == 0) {
    SEDUM_ASSIGN(const std::span<const float> rows, session.encode(samples));
    return std::vector(rows.begin(), rows.end());
  }
  std::vector<float> all;
  speech::EncoderStream stream(session, chunk);
  for (std::size_t first = 0; first < samples.size(); first += piece) {
    stream.add(samples.subspan(first, std::min(piece, samples.size() - first)));
    while (true) {
      SEDUM_ASSIGN(const std::span<const float> rows, stream.next_rows());
      if (rows.empty()) break;
      all.insert(all.end(), rows.begin(), rows.end());
    }
  }
  return all;
}

Status probe(std::span<const std::string> arguments) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(arguments[0]));
  SEDUM_ASSIGN(const auto model, Model::open(std::move(mapping), arguments[0]));
  SEDUM_ASSIGN(const auto executor, Executor::create(model, {arguments[1]}));
  std::vector<float> samples;
  for (float sample = 0; std::fread(&sample, sizeof sample, 1, stdin) == 1;)
    samples.push_back(sample);
  const std::atomic<bool> cancelled = false;
  SEDUM_ASSIGN(speech::SpeechSession session,
               speech::SpeechSession::create(executor, cancelled, /*reads_keys=*/false));
  SEDUM_ASSIGN(std::vector<float> results,
               rows_of(session, samples, std::stoul(arguments[2]), std::stoul(arguments[3])));
  if (arguments[4] == "tokens") {
    const speech::WordList none("", model->tokenizer());
    speech::Search search(session, none);
    SEDUM_TRY(search.advance(results));
    results.clear();
    for (const speech::Emission& each : search.tokens())
      results.insert(results.end(), {static_cast<float>(each.token), static_cast<float>(each.row)});
  }
  if (!results.empty()) std::fwrite(results.data(), sizeof(float), results.size(), stdout);
  if (executor->backend_name() == arguments[1]) return {};
  return fail(ErrorKind::kInternal, "it fell back to {}", executor->backend_name());
}

}  // namespace
}  // namespace sedum

int main(int count, char** values) { return sedum::run_probe(sedum::probe, count, values); }
