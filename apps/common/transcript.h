// Writing a transcript out, for the command and the server.
#pragma once

#include <string>

#include "sedum/results.hpp"

namespace sedum {
inline namespace apps {

// Segments as plain text, SubRip or WebVTT.
class Subtitles {
 public:
  // "text", "srt" or "vtt".
  explicit Subtitles(std::string format) : format_(std::move(format)) {}

  std::string header() const { return format_ == "vtt" ? "WEBVTT\n\n" : ""; }
  std::string next(const Segment& segment);

 private:
  std::string format_;
  std::size_t count_ = 0;
  double shown_until_ = 0;  // So that no two cues overlap.
};

// Counts a transcript against the memory ceiling while it is gathered.
class TranscriptReservation {
 public:
  // Only whole mebibytes are reserved. The ceiling's allowance for small things has the rest, so
  // the least ceiling that a model asks for is enough for a recording of ordinary length.
  void add(std::size_t bytes) {
    constexpr std::size_t kStep = 1 << 20;
    bytes_ += bytes;
    reservation_.resize(bytes_ - bytes_ % kStep);
  }

 private:
  MemoryReservation reservation_;
  std::size_t bytes_ = 0;
};

}  // namespace apps
}  // namespace sedum
