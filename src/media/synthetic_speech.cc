// Syllables of a hiss or a stop, and then a buzz through three moving formants.
#include "media/synthetic_speech.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "nn/audio_config.h"

namespace sedum {
namespace {

constexpr double kRate = kSampleRate;

class Resonator {
 public:
  double pass(double value, double hertz, double bandwidth) {
    const double radius = std::exp(-std::numbers::pi * bandwidth / kRate);
    const double first = 2 * radius * std::cos(2 * std::numbers::pi * hertz / kRate);
    const double second = -radius * radius;
    past_ = {(1 - first - second) * value + first * past_[0] + second * past_[1], past_[0]};
    return past_[0];
  }

 private:
  std::array<double, 2> past_{};
};

class Speaker {
 public:
  void say_phrase(std::vector<float>& out) {
    const double pitch = between(90, 230);
    const double loudness = between(0.05, 0.4);
    for (std::size_t left = 4 + random_() % 9; left > 0; --left) {
      say_consonant(loudness * between(0, 0.1), out);
      say_vowel(pitch * between(0.85, 1.2), loudness * between(0.3, 1), out);
    }
    out.resize(out.size() + lasting(0.1, 0.6));
  }

  double between(double least, double most) {
    return std::lerp(least, most, static_cast<double>(random_()) / std::mt19937::max());
  }

 private:
  std::size_t lasting(double least, double most) {
    return static_cast<std::size_t>(between(least, most) * kRate);
  }

  void say_consonant(double loudness, std::vector<float>& out) {
    const double hertz = between(1500, 6500);
    Resonator mouth;
    out.resize(out.size() + lasting(0, 0.05));
    for (std::size_t left = lasting(0.01, 0.1); left > 0; --left) {
      out.push_back(static_cast<float>(loudness * 0.3 * mouth.pass(between(-1, 1), hertz, 1500)));
    }
  }

  void say_vowel(double pitch, double loudness, std::vector<float>& out) {
    const std::array<double, 3> from = formants_;
    formants_ = {between(270, 780), between(850, 2300), between(2400, 3100)};
    const std::size_t length = lasting(0.08, 0.25);
    const double fall = between(0.85, 1.1);
    std::array<Resonator, 3> tract;
    double phase = 0;
    for (std::size_t index = 0; index < length; ++index) {
      const double along = static_cast<double>(index) / static_cast<double>(length);
      phase = std::fmod(phase + pitch * std::lerp(1, fall, along) / kRate, 1);
      double value = phase - 0.5 + between(-0.02, 0.02);
      for (std::size_t formant = 0; formant < tract.size(); ++formant) {
        const double hertz = std::lerp(from[formant], formants_[formant], std::min(3 * along, 1.0));
        value = tract[formant].pass(value, hertz, 50 + hertz / 25);
      }
      out.push_back(
          static_cast<float>(value * loudness * std::sqrt(std::sin(std::numbers::pi * along))));
    }
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): files must be reproducible.
  std::array<double, 3> formants_{500, 1500, 2500};
};

}  // namespace

std::vector<float> synthetic_speech(std::size_t samples) {
  constexpr double kRoomNoise = 0.002;
  Speaker speaker;
  std::vector<float> out;
  while (out.size() < samples) speaker.say_phrase(out);
  out.resize(samples);
  for (float& sample : out) sample += static_cast<float>(speaker.between(-kRoomNoise, kRoomNoise));
  return out;
}

}  // namespace sedum
