#include "server/audio_request.h"

#include <fmt/format.h>

#include <cstdio>

namespace sedum::server {
namespace {

constexpr std::size_t kMaxFields = 64;
constexpr std::size_t kMaxFieldBytes = 64 << 10;

bool is_true(const std::string& name, const std::string& value) {
  if (value != "true" && value != "false") throw ApiError::must_be(name, "true or false");
  return value == "true";
}

void read_field(const std::string& name, const std::string& value, AudioRequest& request) {
  if (name == "model") {
    request.model = value;
  } else if (name == "response_format") {
    if (value != "json" && value != "verbose_json" && value != "text" && value != "srt" &&
        value != "vtt") {
      throw ApiError::must_be(name, "json, verbose_json, text, srt or vtt");
    }
    request.format = value;
  } else if (name == "stream") {
    request.streams = is_true(name, value);
  } else if (name.starts_with("timestamp_granularities")) {
    if (value != "word" && value != "segment")
      throw ApiError::must_be("timestamp_granularities", "word or segment");
    request.wants_words |= value == "word";
  } else if (name == "private") {
    request.keys[name] = is_true(name, value);
  } else if (name == "min_confidence") {
    const Json number = Json::parse(value.substr(0, 32), nullptr, /*allow_exceptions=*/false);
    request.keys[name] = number.is_number() ? number : Json(value);
  } else if (name == "language" || name == "prompt" || name == "route") {
    request.keys[name] = value;
  } else if (name != "temperature" && !name.starts_with("chunking_strategy")) {
    throw ApiError(400, fmt::format("the field `{:.60}` is not supported", name),
                   "unsupported_parameter", name.substr(0, 60));
  }
}

}  // namespace

AudioRequest receive_audio(const httplib::ContentReader& read) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file) throw ApiError(503, "the server cannot make a temporary file");
  std::vector<std::pair<std::string, std::string>> fields;
  std::size_t files = 0;
  std::size_t total = 0;
  const bool is_whole = read(
      [&](const httplib::FormData& part) {
        fields.emplace_back(part.name, "");
        files += part.name == "file" ? 1 : 0;
        return fields.size() <= kMaxFields;
      },
      [&](const char* data, std::size_t size) {
        auto& [name, value] = fields.back();
        total += size;
        if (total > kMaxAudioBodyBytes) return false;
        if (name == "file") return std::fwrite(data, 1, size, file.get()) == size;
        return value.append(data, size).size() <= kMaxFieldBytes;
      });
  if (total > kMaxAudioBodyBytes) throw ApiError::too_large(kMaxAudioBodyBytes);
  if (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0)
    throw ApiError(503, "the server has no disk space for the file");
  if (!is_whole)
    throw ApiError(
        400,
        "the form is malformed, did not arrive whole, or has over 64 fields or one over 64 KiB");
  if (files != 1) throw ApiError::must_be("file", "given once");

  AudioRequest request;
  for (const auto& [name, value] : fields) {
    if (name != "file") read_field(name, value, request);
  }
  request.keys["timestamps"] = request.format != "json" && request.format != "text";
  try {
    request.recording.emplace(FileRange{fileno(file.get())});
  } catch (const Exception& error) {
    throw ApiError(400, error.what(), "invalid_file", "file");
  }
  return request;
}

}  // namespace sedum::server
