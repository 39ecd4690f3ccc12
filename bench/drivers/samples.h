// What the speech drivers share.
#pragma once

#include <filesystem>
#include <fstream>

#include "protocol.h"

namespace bench {

using Clock = std::chrono::steady_clock;

inline std::string seconds_since(Clock::time_point start) {
  return std::to_string(std::chrono::duration<double>(Clock::now() - start).count());
}

// The file is raw floats: one channel, at 16 kHz.
inline std::vector<float> read_samples(const std::string& path) {
  std::vector<float> samples(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(samples.data()),
            static_cast<std::streamsize>(std::span(samples).size_bytes()));
  return samples;
}

// `answer` is given each line's command and its argument.
void answer_lines(const auto& answer) {
  for_each_command([&](const std::string& command, const std::string& argument) {
    std::cout << answer(command, argument) << "\n" << std::flush;
  });
}

}  // namespace bench
