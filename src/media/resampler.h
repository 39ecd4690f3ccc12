// Converts sound of any rate and number of channels to what speech models take: 16 kHz mono.
#pragma once

#include <sedum_foreign.h>

#include <memory>
#include <span>
#include <vector>

#include "base/result.h"
#include "media/downmix.h"

namespace sedum {

struct SoundFormat {
  std::size_t rate = 0;
  std::size_t channels = 0;

  bool operator==(const SoundFormat&) const = default;
};

class Resampler {
 public:
  static Result<Resampler> from(SoundFormat format);
  const SoundFormat& format() const { return format_; }

  // Takes whole interleaved frames, and appends to `out`. A NaN counts as silence.
  Status push(std::span<const float> samples, std::vector<float>& out);
  // Flushes the filter's delay into `out`. Nothing may be pushed afterwards.
  Status finish(std::vector<float>& out);

 private:
  explicit Resampler(SoundFormat format)
      : format_(format), downmix_(format.channels, format.rate) {}

  Status filter(std::span<const float> mono, std::vector<float>& out);

  SoundFormat format_;
  Downmix downmix_;
  std::unique_ptr<sedum_foreign_resampler, void (*)(sedum_foreign_resampler*)> filter_{
      nullptr, sedum_foreign_resampler_free};
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
};

}  // namespace sedum
