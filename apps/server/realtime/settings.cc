#include "server/realtime/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/api_error.h"
#include "server/request_body.h"

namespace sedum::server {
namespace {

constexpr std::size_t kPcmRate = 24000;
constexpr std::size_t kTelephoneRate = 8000;
constexpr const char* kPartialInclude = "item.input_audio_transcription.partial";

// Absent and null both give an empty one.
Json take_object(Json& from, const char* key) {
  Json value = take(from, key);
  if (!value.is_null() && !value.is_object()) throw ApiError::must_be(key, "an object");
  return value.is_null() ? Json::object() : value;
}

void refuse_the_rest(const Json& object) {
  for (const auto& [key, value] : object.items()) {
    if (is_blank(value)) continue;
    throw ApiError(400, fmt::format("the setting `{:.60}` is not supported", key),
                   "unknown_parameter", key.substr(0, 60));
  }
}

Json read_format(Json format) {
  std::string type = take_text(format, "type");
  if (type == "audio/pcmu" || type == "audio/pcma") return {{"type", type}};
  if (!type.empty() && type != "audio/pcm")
    throw ApiError::must_be("format.type", "audio/pcm, audio/pcmu or audio/pcma");
  return {{"type", "audio/pcm"},
          {"rate", take_count(format, "rate", 2000, 768000).value_or(kPcmRate)}};
}

// The other keys tune a detector that Sedum does not have, or concern spoken replies.
Json read_turn_detection(Json given) {
  const std::string type = take_text(given, "type");
  if (type != "server_vad" && type != "semantic_vad")
    throw ApiError::must_be("turn_detection.type", "server_vad or semantic_vad");
  Json kept{{"type", type}};
  if (const auto pause = take_count(given, "silence_duration_ms", 0, 10000))
    kept["silence_duration_ms"] = std::max<std::size_t>(*pause, 100);
  return kept;
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  int held = 0;
  for (const char letter : text) {
    if (letter == '=' || letter == '\n' || letter == '\r') continue;
    const std::size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) throw ApiError::must_be("audio", "base64");
    bits = bits << 6 | static_cast<std::uint32_t>(digit);
    held += 6;
    if (held >= 8) bytes += static_cast<char>(bits >> (held -= 8));
  }
  return bytes;
}

// G.711's two laws. A code is a sign, a segment and a step within it.
int from_mu_law(std::uint8_t code) {
  const int bits = ~code;
  const int magnitude = ((((bits & 15) << 3) + 132) << (bits >> 4 & 7)) - 132;
  return (bits & 128) != 0 ? -magnitude : magnitude;
}

int from_a_law(std::uint8_t code) {
  const int bits = code ^ 0x55;
  const int segment = bits >> 4 & 7;
  const int step = ((bits & 15) << 4) + 8;
  const int magnitude = segment == 0 ? step : (step + 256) << (segment - 1);
  return (bits & 128) != 0 ? magnitude : -magnitude;
}

}  // namespace

RealtimeSettings::RealtimeSettings(const std::string& model)
    : session_({{"type", "transcription"},
                {"audio",
                 {{"input",
                   {{"format", read_format(Json::object())},
                    {"transcription", {{"model", model}, {"language", ""}, {"prompt", ""}}},
                    {"turn_detection", {{"type", "server_vad"}}}}}}},
                {"private", false},
                {"route", ""}}) {}

RealtimeSettings RealtimeSettings::updated(const Json& session) const {
  if (!session.is_object()) throw ApiError::must_be("session", "an object");
  Json given = session;
  if (const std::string type = take_text(given, "type"); !type.empty() && type != "transcription")
    throw ApiError::must_be("session.type", "transcription, since this server gives no speech");
  RealtimeSettings next = *this;
  if (given.contains("include")) next.session_["include"] = take(given, "include");
  if (given.contains("route")) next.session_["route"] = take_text(given, "route");
  if (take_flag(given, "private")) next.session_["private"] = true;  // It cannot be taken back.

  Json audio = take_object(given, "audio");
  Json changes = take_object(audio, "input");
  Json& kept = next.session_["audio"]["input"];
  if (changes.contains("format")) kept["format"] = read_format(take_object(changes, "format"));
  if (changes.contains("turn_detection")) {
    Json detection = take_object(changes, "turn_detection");
    kept["turn_detection"] = detection.empty() ? Json() : read_turn_detection(std::move(detection));
  }
  Json transcription = take_object(changes, "transcription");
  for (const char* key : {"model", "language", "prompt"}) {
    if (transcription.contains(key)) kept["transcription"][key] = take_text(transcription, key);
  }
  take(changes, "noise_reduction");
  for (const Json* rest : {&given, &audio, &changes, &transcription}) refuse_the_rest(*rest);
  return next;
}

std::string RealtimeSettings::model() const { return input()["transcription"]["model"]; }

std::size_t RealtimeSettings::rate() const {
  return input()["format"].value("rate", kTelephoneRate);
}

bool RealtimeSettings::wants_partials() const {
  const Json& include = field(session_, "include");
  return std::find(include.begin(), include.end(), kPartialInclude) != include.end();
}

Json RealtimeSettings::request() const {
  Json keys{{"language", input()["transcription"]["language"]},
            {"prompt", input()["transcription"]["prompt"]},
            {"private", session_["private"]},
            {"route", session_["route"]}};
  if (const Json& pause = field(input()["turn_detection"], "silence_duration_ms"); !pause.is_null())
    keys["pause"] = pause.get<double>() / 1000;
  return keys;
}

std::vector<float> RealtimeSettings::decode(std::string_view base64, std::string& carried) const {
  constexpr float kFullScale = 32768;
  const std::string bytes = std::exchange(carried, "") + from_base64(base64);
  const auto byte_at = [&](std::size_t index) { return static_cast<std::uint8_t>(bytes[index]); };
  std::vector<float> samples;
  if (const Json& type = input()["format"]["type"]; type != "audio/pcm") {
    const auto expand = type == "audio/pcmu" ? from_mu_law : from_a_law;
    for (std::size_t index = 0; index < bytes.size(); ++index)
      samples.push_back(static_cast<float>(expand(byte_at(index))) / kFullScale);
    return samples;
  }
  for (std::size_t index = 0; index + 1 < bytes.size(); index += 2) {
    const auto code = static_cast<std::int16_t>(byte_at(index) | byte_at(index + 1) << 8);
    samples.push_back(static_cast<float>(code) / kFullScale);
  }
  carried = bytes.substr(2 * samples.size());
  return samples;
}

}  // namespace sedum::server
