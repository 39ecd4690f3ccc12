// The microphone, through ALSA, which PulseAudio and PipeWire also answer as.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace sedum::cli {

// Waits a moment at most, and gives how many samples it wrote, or -1 at the end.
using SoundSource = std::function<std::ptrdiff_t(std::span<std::int16_t> out)>;

SoundSource open_microphone(const std::string& device, unsigned rate);

}  // namespace sedum::cli
