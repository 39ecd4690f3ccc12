// speech_driver model=FILE threads=N
//
// Each line of standard input is a command, answered by one line of JSON:
//
//   transcribe FILE   {seconds, done} for a recording in English, decoding it included
//   listen FILE       {seconds, busy, events} for raw floats, pushed in real time. An event is
//                     [seconds since the start, kind, data], and `busy` is processor time
//   limits            as sedum_model_measure_limits
#include <ctime>
#include <thread>

#include "samples.h"
#include "sedum/sedum.hpp"

namespace bench {
namespace {

constexpr std::size_t kChunkSamples = 5120;
constexpr std::chrono::milliseconds kChunkTime(320);

sedum::SpeechOptions in_english() { return {.request = R"({"language": "en"})"}; }

std::string transcribe(const sedum::Model& model, const std::string& path) {
  const auto start = Clock::now();
  const std::string done = sedum::transcribe(model, sedum::Recording(path), in_english()).finish();
  return R"({"seconds": )" + seconds_since(start) + R"(, "done": )" + done + "}";
}

std::string listen(const sedum::Model& model, const std::string& path) {
  const std::vector<float> samples = read_samples(path);
  sedum::Listening listening = sedum::listen(model, in_english());
  const auto start = Clock::now();
  const std::clock_t busy = std::clock();
  const std::jthread recorder([&] {
    for (std::size_t chunk = 0; (chunk + 1) * kChunkSamples <= samples.size(); ++chunk) {
      std::this_thread::sleep_until(start + (chunk + 1) * kChunkTime);
      const auto part = std::span(samples).subspan(chunk * kChunkSamples, kChunkSamples);
      if (!listening.listener.push(part)) break;
    }
    listening.listener.finish();
  });
  std::string events;
  for (const auto& [kind, data] : listening.reply) {
    events += (events.empty() ? "[" : ", [") + seconds_since(start) + ", " +
              std::to_string(static_cast<int>(kind)) + ", " + std::string(data) + "]";
  }
  return R"({"seconds": )" + seconds_since(start) + R"(, "busy": )" +
         std::to_string(static_cast<double>(std::clock() - busy) / CLOCKS_PER_SEC) +
         R"(, "events": [)" + events + "]}";
}

void serve_speech(std::span<char*> arguments) {
  const sedum::Model model(option(arguments, "model"),
                           {.threads = std::stoul(option(arguments, "threads"))});
  answer_lines([&](const std::string& command, const std::string& path) {
    if (command == "transcribe") return transcribe(model, path);
    return command == "listen" ? listen(model, path) : model.measure_limits();
  });
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded(bench::serve_speech, std::span(arguments, count));
}
