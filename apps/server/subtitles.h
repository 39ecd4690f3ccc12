// A transcript's segments as text, SubRip or WebVTT, for the server and the command line.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sedum::server {

class Subtitles {
 public:
  // "text", "srt" or "vtt".
  explicit Subtitles(std::string format) : format_(std::move(format)) {}

  std::string header() const { return format_ == "vtt" ? "WEBVTT\n\n" : ""; }
  std::string next(const nlohmann::ordered_json& segment);

 private:
  std::string format_;
  std::size_t count_ = 0;
};

}  // namespace sedum::server
