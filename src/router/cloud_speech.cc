#include "router/cloud_speech.h"

#include <algorithm>
#include <cmath>

#include "base/checksum.h"
#include "router/redaction.h"
#include "text/json_member.h"

namespace sedum::router {
namespace {

// Endpoints that count sound in tokens count about this many, and others count only seconds.
constexpr std::size_t kTokensInSecond = 16;
constexpr std::size_t kTranscriptTokens = 16;
constexpr std::size_t kMostAnswerBytes = 256 << 10;  // Half a minute's text is under 2 KiB.
// Below this, the device's text says too little of what the sound holds.
constexpr float kLeastCheckedConfidence = 0.3F;

// Every processor that Sedum runs on is little-endian, as the format is.
std::string wav_of(std::span<const float> samples) {
  const auto bytes = static_cast<std::uint32_t>(2 * samples.size());
  std::string wav;
  wav.reserve(bytes + 44);
  const auto add = [&](auto... numbers) {
    (wav.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  };
  wav += "RIFF";
  add(bytes + 36);
  wav += "WAVEfmt ";
  add(std::uint32_t{16}, std::uint16_t{1}, std::uint16_t{1}, std::uint32_t{kSampleRate},
      std::uint32_t{2 * kSampleRate}, std::uint16_t{2}, std::uint16_t{16});
  wav += "data";
  add(bytes);
  for (const float sample : samples)
    add(static_cast<std::int16_t>(std::clamp(std::round(sample * 32768), -32768.0F, 32767.0F)));
  return wav;
}

// Sound cannot be redacted, so it leaves only if the device's text shows it to be harmless.
std::optional<std::string> privacy_risk(const speech::SpeechRequest& request,
                                        const speech::PhraseToReview& reviewed) {
  if (Redaction::transcript_has_secret(reviewed.phrase.text) ||
      Redaction::transcript_has_secret(request.prompt))
    return "it seems to hold an address or a number";
  if (reviewed.phrase.confidence < kLeastCheckedConfidence)
    return "too little was understood to check it for addresses and numbers";
  if (reviewed.text_language.empty())
    return "only English can be checked for spoken addresses and numbers, and no `language` is "
           "given";
  if (reviewed.text_language != "en")
    return "only English can be checked for spoken addresses and numbers";
  return std::nullopt;
}

class CloudTranscription {
 public:
  CloudTranscription(Cloud& cloud, const CloudAccess& access, const speech::SpeechRequest& request,
                     const speech::PhraseToReview& reviewed)
      : cloud_(cloud),
        access_(access),
        reviewed_(reviewed),
        endpoint_(request.translates ? "/audio/translations" : "/audio/transcriptions"),
        fields_{{"model", cloud.settings().speech_model}, {"response_format", "json"}},
        tokens_(divide_up(reviewed.samples.size() * kTokensInSecond, kSampleRate)) {
    if (!request.language.empty() && !request.translates) fields_["language"] = request.language;
    if (!request.prompt.empty()) fields_["prompt"] = request.prompt;
  }

  bool has_consent(const Reason& reason) const {
    const auto& consent = access_.consent;
    return !consent ||
           consent(dump_json(
               {{"url", cloud_.url(endpoint_)},
                {"code", reason.code},
                {"reason", reason.text},
                {"confidence", reviewed_.phrase.confidence},
                {"body", fields_},
                {"audio_seconds", static_cast<double>(reviewed_.samples.size()) / kSampleRate},
                {"heard", reviewed_.phrase.text}}));
  }

  // The cloud's text, or else why there is none.
  std::variant<std::string, Reason> ask() {
    const Clock::time_point started = Clock::now();
    const Clock::time_point deadline = started + cloud_.settings().deadline;
    const bool is_health_check = cloud_.note_start();
    std::optional<Reason> stopped;
    for (int attempts = 1; !stopped; ++attempts) {
      const std::optional<std::size_t> limit = cloud_.reserve(tokens_, kTranscriptTokens);
      if (!limit) {
        stopped = Reason{"budget", "too little is left of the budget of cloud tokens"};
        break;
      }
      used_ = 0;
      const std::optional<Fault> fault =
          attempt(std::min(deadline, Clock::now() + cloud_.settings().timeout));
      cloud_.settle(tokens_ + *limit, used_);
      if (!fault) {
        cloud_.note_success();
        return text_;
      }
      if (fault->wait_to_retry(attempts, deadline, reviewed_.cancelled) && cloud_.is_online())
        continue;
      stopped =
          Reason{"cloud_failed", reviewed_.cancelled ? "it was cancelled"
                                                     : cloud_.give_up(*fault, started).message};
    }
    if (is_health_check) cloud_.note_inconclusive();
    return *stopped;
  }

 private:
  // The WAV and its copies take up to 3 MiB, of the room that kTranscriptionBytes has for
  // the model's features. Those are not in use meanwhile.
  std::shared_ptr<HttpCall> send() const {
    const std::string wav = wav_of(reviewed_.samples);
    // No content can be made to hold its own hash.
    const std::string boundary =
        formatted("sedum-{:016x}", checksum(bytes_of(wav + dump_json(fields_))));
    const std::string start = "--" + boundary + "\r\nContent-Disposition: form-data; name=";
    std::string body;
    for (const auto& [name, value] : fields_.items())
      body += formatted("{}\"{}\"\r\n\r\n{}\r\n", start, name, value.get<std::string>());
    body += start + "\"file\"; filename=\"speech.wav\"\r\nContent-Type: audio/wav\r\n\r\n";
    const std::string end = "\r\n--" + boundary + "--\r\n";
    body.reserve(body.size() + wav.size() + end.size());
    body.append(wav).append(end);
    return cloud_.send(access_.transport, endpoint_,
                       {{"Content-Type", "multipart/form-data; boundary=" + boundary}},
                       std::move(body));
  }

  std::optional<Fault> attempt(Clock::time_point deadline) {
    const std::shared_ptr<HttpCall> call = send();
    HttpCall::Arrived arrived;
    std::string body;
    while (!arrived.has_ended && body.size() <= kMostAnswerBytes && !reviewed_.cancelled &&
           Clock::now() < deadline) {
      arrived = call->take();
      body += arrived.bytes;
    }
    call->abandon();
    if (arrived.status != 0 && arrived.status != 200) return Fault::refusal(arrived, body);
    if (arrived.has_ended && arrived.status == 0)
      return Fault{"cannot be reached: " + arrived.failure};
    used_ = tokens_;
    if (body.size() > kMostAnswerBytes) return Fault{"sent far more than a transcript"};
    if (!arrived.has_ended) return Fault{"did not answer in time"};

    const Result<Json> answer = parse_json(body);
    if (!answer.ok() || !member(*answer, "text").is_string()) return Fault{"sent no transcript"};
    text_ = (*answer)["text"];
    if (const Json& total = member(member(*answer, "usage"), "total_tokens");
        total.is_number_unsigned())
      used_ = std::min<std::uint64_t>(total.get<std::uint64_t>(), UINT32_MAX);
    return std::nullopt;
  }

  Cloud& cloud_;
  const CloudAccess& access_;
  const speech::PhraseToReview& reviewed_;
  std::string_view endpoint_;
  Json fields_;
  std::size_t tokens_;
  std::size_t used_ = 0;
  std::string text_;
};

speech::Verdict review(Cloud& cloud, const CloudAccess& access,
                       const speech::SpeechRequest& request,
                       const speech::PhraseToReview& reviewed) {
  if (request.is_private) return {"private", "the request is private"};
  if (request.route == RoutePolicy::kLocal) return {"asked", "the request asked for the device"};
  const bool is_asked = request.route == RoutePolicy::kCloud;
  if (!is_asked && !reviewed.has_low_confidence) return {"confident", "the device was sure enough"};

  const Reason reason = is_asked ? Reason{"asked", "the request asked for the cloud"}
                                 : Reason{"unsure", "the device was unsure of what it heard"};
  const auto but = [&](const Reason& obstacle) -> speech::Verdict {
    return {std::string(obstacle.code), formatted("{}, but {}", reason.text, obstacle.text)};
  };
  if (const std::optional<std::string> risk =
          cloud.settings().redacts ? privacy_risk(request, reviewed) : std::nullopt)
    return but({"personal", *risk + ", and sound cannot be redacted"});
  CloudTranscription transcription(cloud, access, request, reviewed);
  if (const std::optional<Reason> obstacle = cloud.obstacle()) return but(*obstacle);
  if (reviewed.cancelled || !transcription.has_consent(reason))
    return but({"no_consent", "consent was not given"});
  if (const std::optional<Reason> obstacle = cloud.obstacle()) return but(*obstacle);
  const std::variant<std::string, Reason> answer = transcription.ask();
  if (const auto* obstacle = std::get_if<Reason>(&answer)) return but(*obstacle);
  return {std::string(reason.code), reason.text, std::get<std::string>(answer)};
}

}  // namespace

speech::Reviewer speech_reviewer(std::shared_ptr<Router> router, CloudAccess access,
                                 const speech::SpeechRequest& request) {
  if (router->cloud().settings().speech_model.empty()) return {};
  return [kept = std::move(router), own = std::move(access),
          request](const speech::PhraseToReview& reviewed) {
    return review(kept->cloud(), own, request, reviewed);
  };
}

}  // namespace sedum::router
