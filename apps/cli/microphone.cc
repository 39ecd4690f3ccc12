#include "microphone.h"

#include <algorithm>
#include <memory>

#include "output.h"
#include "shared_library.h"

#if __has_include(<alsa/asoundlib.h>)
#include <alsa/asoundlib.h>
#endif

namespace sedum::cli {
namespace {

constexpr const char* kOtherWay = "pipe sound to `sedum listen MODEL -`";

}  // namespace

#if __has_include(<alsa/asoundlib.h>)

namespace {

// ALSA would print a dozen lines about its own configuration.
void print_nothing(const char* /*file*/, int /*line*/, const char* /*function*/, int /*code*/,
                   const char* /*format*/, ...) {}

}  // namespace

SoundSource open_microphone(const std::string& device, unsigned rate) {
  constexpr unsigned kBufferMicroseconds = 200'000;
  constexpr unsigned kReadsInSecond = 10;
  constexpr int kWaitMilliseconds = 100;
  SharedLibrary alsa{"libasound.so.2"};
  const auto open = SEDUM_FIND_FUNCTION(alsa, snd_pcm_open);
  const auto close = SEDUM_FIND_FUNCTION(alsa, snd_pcm_close);
  const auto configure = SEDUM_FIND_FUNCTION(alsa, snd_pcm_set_params);
  const auto wait = SEDUM_FIND_FUNCTION(alsa, snd_pcm_wait);
  const auto read = SEDUM_FIND_FUNCTION(alsa, snd_pcm_readi);
  const auto recover = SEDUM_FIND_FUNCTION(alsa, snd_pcm_recover);
  const auto explain = SEDUM_FIND_FUNCTION(alsa, snd_strerror);
  const auto set_printer = SEDUM_FIND_FUNCTION(alsa, snd_lib_error_set_handler);
  if (!alsa.usable())
    throw Failure("the microphone needs libasound2; install it, or {}", kOtherWay);
  set_printer(print_nothing);

  const auto check = [=](int code) {
    if (code < 0)
      throw Failure("cannot record from `{}`: {}; choose a --device, or {}", device, explain(code),
                    kOtherWay);
  };
  snd_pcm_t* opened = nullptr;
  check(open(&opened, device.c_str(), SND_PCM_STREAM_CAPTURE, SND_PCM_NONBLOCK));
  const std::shared_ptr<snd_pcm_t> pcm(opened, close);
  check(configure(opened, SND_PCM_FORMAT_S16, SND_PCM_ACCESS_RW_INTERLEAVED, 1, rate, 1,
                  kBufferMicroseconds));
  return [=](std::span<std::int16_t> out) -> std::ptrdiff_t {
    // Some devices give nothing when asked for more than they hold.
    const std::size_t most = std::min<std::size_t>(out.size(), rate / kReadsInSecond);
    const snd_pcm_sframes_t count = read(pcm.get(), out.data(), most);
    if (count > 0) return count;
    if (count == 0 || count == -EAGAIN) {
      wait(pcm.get(), kWaitMilliseconds);
    } else {
      check(recover(pcm.get(), static_cast<int>(count), /*silent=*/1));
    }
    return 0;
  };
}

#else

SoundSource open_microphone(const std::string& /*device*/, unsigned /*rate*/) {
  throw Failure("this build has no microphone, which needs ALSA; {}", kOtherWay);
}

#endif

}  // namespace sedum::cli
