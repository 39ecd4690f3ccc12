#include "server/audio.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>

#include "common/transcript.h"
#include "server/completion_request.h"
#include "server/watchdog.h"

namespace sedum::server {
namespace {

constexpr std::size_t kMaxFields = 64;
constexpr std::size_t kMaxFieldBytes = 64 << 10;
constexpr std::size_t kUsualFieldBytes = 2 << 10;  // The connection's own reservation covers these.
constexpr std::size_t kFieldCopies = 4;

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

// How much larger a segment is as a tree of values and then as text again.
constexpr std::size_t kJsonGrowth = 8;

struct AudioJob {
  Slots::Lease slot;
  Reply reply;
  std::function<bool()> is_abandoned;
  TranscriptReservation reservation;

  Transcript run(const std::function<void(const Segment&)>& take) {
    const Watchdog watchdog([&] {
      if (is_abandoned()) reply.cancel();
    });
    Transcript done;
    for (const Event& event : reply) {
      if (event.kind == EventKind::kSegment) {
        reservation.add(kJsonGrowth * event.data.size());
        take(parse<Segment>(event.data));
      }
      if (event.kind == EventKind::kDone) done = parse<Transcript>(event.data);
    }
    if (done.finish_reason == FinishReason::kCancelled) throw ApiError::client_gone();
    if (done.damage) throw ApiError(400, *done.damage, "invalid_file", "file");
    return done;
  }
};

void add_verbose(const Segment& segment, bool wants_words, Json& answer) {
  const double confidence = segment.route.confidence.value_or(0);
  answer["segments"].push_back({{"id", answer["segments"].size()},
                                {"seek", 0},
                                {"start", segment.start},
                                {"end", segment.end},
                                {"text", segment.text},
                                {"tokens", Json::array()},
                                {"temperature", 0},
                                {"avg_logprob", std::log(std::max(confidence, 0.001))},
                                {"compression_ratio", segment.compression_ratio},
                                {"no_speech_prob", segment.no_speech.value_or(0)},
                                {"route", segment.route.json}});
  if (!wants_words || !segment.words) return;
  for (const auto& word : *segment.words) answer["words"].push_back(word.json);
}

Json as_json(const AudioRequest& asked, AudioJob& job) {
  const bool is_verbose = asked.format == "verbose_json";
  Json answer{{"text", ""}};
  if (is_verbose) answer["segments"] = Json::array();
  if (is_verbose && asked.wants_words) answer["words"] = Json::array();
  const Transcript done = job.run([&](const Segment& segment) {
    if (is_verbose) add_verbose(segment, asked.wants_words, answer);
  });
  answer.update({{"text", done.text.value_or("")},
                 {"usage", {{"type", "duration"}, {"seconds", done.duration}}},
                 {"untranscribed", done.untranscribed.json},
                 {"route", done.route.json}});
  if (is_verbose) {
    answer.update({{"task", asked.keys.value("translate", false) ? "translate" : "transcribe"},
                   {"language", done.language.value_or("")},
                   {"duration", done.duration}});
  }
  return answer;
}

void stream_events(AudioJob& job, httplib::DataSink& sink) {
  const auto send = [&](const Json& event) {
    const std::string text = "data: " + dump(event) + "\n\n";
    if (!sink.write(text.data(), text.size())) job.reply.cancel();
  };
  try {
    std::string text;
    const Transcript done = job.run([&](const Segment& segment) {
      const std::string delta = (text.empty() ? "" : " ") + segment.text;
      text += delta;
      send({{"type", "transcript.text.delta"}, {"delta", delta}});
    });
    send({{"type", "transcript.text.done"},
          {"text", text},
          {"untranscribed", done.untranscribed.json},
          {"route", done.route.json}});
  } catch (const std::exception& exception) {
    send(ApiError::from(exception).body());
  }
  sink.done();
}

}  // namespace

AudioRequest receive_audio(const httplib::ContentReader& read) {
  AudioRequest request;
  std::vector<std::pair<std::string, std::string>> fields;
  std::size_t files = 0;
  std::size_t total = 0;
  auto count_field = [&, bytes = std::size_t{0}](std::size_t more) mutable {
    bytes += more;
    if (bytes > kMaxFieldBytes) return false;
    if (bytes > kUsualFieldBytes) request.memory.resize(kFieldCopies * bytes);
    return true;
  };
  const bool is_whole = read(
      [&](const httplib::FormData& part) {
        fields.emplace_back(part.name, "");
        files += part.name == "file" ? 1 : 0;
        return fields.size() <= kMaxFields && count_field(part.name.size());
      },
      [&](const char* data, std::size_t size) {
        auto& [name, value] = fields.back();
        total += size;
        if (total > kMaxAudioBodyBytes) return false;
        if (name == "file") {
          request.file.append({data, size});
        } else if (count_field(size)) {
          value.append(data, size);
        } else {
          return false;
        }
        return true;
      });
  if (total > kMaxAudioBodyBytes) throw ApiError::too_large(kMaxAudioBodyBytes);
  if (!is_whole)
    throw ApiError(
        400,
        "the form is malformed, did not arrive whole, or has over 64 fields or 64 KiB of them");
  if (files != 1) throw ApiError::must_be("file", "given once");

  for (const auto& [name, value] : fields) {
    if (name != "file") read_field(name, value, request);
  }
  request.keys["timestamps"] = request.format != "json" && request.format != "text";
  return request;
}

void AudioRequest::open_recording() {
  try {
    recording.emplace(FileRange{fileno(file.from_start())});
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) throw;
    throw ApiError(400, error.what(), "invalid_file", "file");
  }
}

void settle_route(Json& keys, const Options& options) {
  const std::string own_route = take_text(keys, "route");
  const std::string route = choose_route(own_route, options);
  const bool may_leave = options.router && !keys.value("private", false) &&
                         !parse<RouterInfo>(options.router->describe()).speech_model.empty();
  if (!route.empty() && (may_leave || !own_route.empty())) keys["route"] = route;
}

void answer_audio(const AudioRequest& asked, const OpenModel& model, Slots::Lease slot,
                  const Options& options, const httplib::Request& request,
                  httplib::Response& response) {
  const auto job = std::make_shared<AudioJob>(
      AudioJob{std::move(slot),
               transcribe(model.model, *asked.recording, {dump(asked.keys), options.router}),
               request.is_connection_closed});
  if (asked.streams) {
    return response.set_chunked_content_provider(
        "text/event-stream", [job](std::size_t /*offset*/, httplib::DataSink& sink) {
          stream_events(*job, sink);
          return true;
        });
  }
  if (asked.format.ends_with("json"))
    return response.set_content(dump(as_json(asked, *job)), "application/json");

  Subtitles subtitles(asked.format);
  std::string text = subtitles.header();
  const Transcript done =
      job->run([&](const Segment& segment) { text += subtitles.next(segment); });
  if (asked.format == "text") text = done.text.value_or("") + '\n';
  response.set_content(
      text, asked.format == "vtt" ? "text/vtt; charset=utf-8" : "text/plain; charset=utf-8");
}

}  // namespace sedum::server
