// whisper_driver model=FILE threads=N flash=0|1
//
// whisper.cpp behind speech_driver's `transcribe`, greedy and with no second tries. Its file is raw
// floats, and is read before the clock starts.
#include <whisper.h>

#include <iomanip>
#include <memory>

#include "samples.h"

namespace bench {
namespace {

void serve_whisper(std::span<char*> arguments) {
  whisper_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  whisper_context_params loading = whisper_context_default_params();
  loading.flash_attn = option(arguments, "flash") == "1";
  const std::unique_ptr<whisper_context, decltype(&whisper_free)> context(
      whisper_init_from_file_with_params(option(arguments, "model").c_str(), loading),
      whisper_free);
  if (!context) throw std::runtime_error("whisper.cpp cannot load the model");

  whisper_full_params decoding = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
  decoding.n_threads = std::stoi(option(arguments, "threads"));
  decoding.no_timestamps = true;
  decoding.print_progress = false;
  decoding.greedy.best_of = 1;
  decoding.temperature_inc = 0;
  answer_lines([&](const std::string& /*command*/, const std::string& path) {
    const std::vector<float> samples = read_samples(path);
    const int count = static_cast<int>(samples.size());
    const auto start = Clock::now();
    if (whisper_full(context.get(), decoding, samples.data(), count) != 0) {
      throw std::runtime_error("whisper.cpp cannot transcribe " + path);
    }
    std::string text;
    for (int index = 0; index < whisper_full_n_segments(context.get()); ++index) {
      text += whisper_full_get_segment_text(context.get(), index);
    }
    std::ostringstream answer;
    answer << R"({"seconds": )" << seconds_since(start) << R"(, "done": {"text": )"
           << std::quoted(text) << "}}";
    return answer.str();
  });
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded(bench::serve_whisper, std::span(arguments, count));
}
