// Converts sound of any rate and number of channels to what speech models take: 16 kHz mono.
#pragma once

#include <sedum_foreign.h>

#include <memory>
#include <span>
#include <vector>

#include "base/result.h"

namespace sedum {

struct SoundFormat {
  std::size_t rate = 0;
  std::size_t channels = 0;

  bool operator==(const SoundFormat&) const = default;
};

// Mixes channels into one without letting them cancel.
//
// The result is their mean, except that a channel is turned down while it is out of phase with
// those before it, as one with reversed polarity is. Inverting it would be louder, but would cancel
// whatever else the channels do share.
class Downmix {
 public:
  Downmix(std::size_t channels, std::size_t rate);

  // Takes whole interleaved frames. A NaN counts as silence.
  std::vector<float> mix(std::span<const float> samples);

 private:
  // Running means are of the changes from one sample to the next, in which hum counts for little.
  struct Channel {
    double last = 0;
    double last_mix = 0;  // Of the channels before it.
    double product = 0;
    double squares = 0;
    double weight = 1;
  };

  double weigh(Channel& channel, double sample, double mix) const;

  std::vector<Channel> channels_;
  double mean_rate_;
  double weight_rate_;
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
