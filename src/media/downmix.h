// Mixes channels into one without letting them cancel.
//
// The result is their mean, except that a channel is turned down while it is out of phase with
// those before it, as one with reversed polarity is. Inverting it would be louder, but would cancel
// whatever else the channels do share.
#pragma once

#include <span>
#include <vector>

namespace sedum {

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

}  // namespace sedum
