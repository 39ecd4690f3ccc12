// Speech to text: `transcribe` for a recording, and `listen` for live sound.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <future>
#include <thread>
#include <utility>

#include "commands.h"
#include "common/transcript.h"
#include "input.h"
#include "loading.h"
#include "microphone.h"
#include "network.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

// `keys` are the command's own part of the request.
SpeechOptions speech_options(const SpeechChoice& choice, Json keys) {
  require_utf8(choice.language, "--language");
  require_utf8(choice.prompt.value_or(""), "--prompt");
  keys.update({{"language", choice.language},
               {"prompt", choice.prompt.value_or("")},
               {"translate", choice.translate},
               {"private", choice.is_private}});
  if (choice.timestamps) keys["timestamps"] = true;
  if (!choice.cloud.route.empty()) keys["route"] = choice.cloud.route;
  if (choice.min_confidence) keys["min_confidence"] = *choice.min_confidence;
  CloudChoice cloud = choice.cloud;
  cloud.speech_model = cloud.model.empty() ? "whisper-1" : cloud.model;
  return {.request = dump(keys), .router = make_router(cloud)};
}

// On standard error, even with --quiet, since words may be missing.
void note_untranscribed(const Transcript& done) {
  for (const TimeSpan& part : done.untranscribed) {
    print_note(
        fmt::format("Nothing was transcribed from {:.1f} to {:.1f} s, which may be speech.\n",
                    part.start, part.end));
  }
}

// A pipe is copied to an unnamed file first, since an M4A's index may come last.
Recording open_recording(const std::string& path) {
  const bool is_input = path.empty() || path == "-";
  if (is_input && input_is_terminal()) throw UsageError("name an audio file, or pipe one in");
  if (std::error_code code; !is_input && !std::filesystem::is_fifo(path, code))
    return Recording(path);

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(
      is_input ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy(std::tmpfile(), std::fclose);
  std::FILE* from = is_input ? stdin : pipe.get();
  std::vector<char> bytes(64 << 10);
  bool is_copied = from != nullptr && copy != nullptr;
  while (is_copied && std::feof(from) == 0) {
    const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), from);
    is_copied = std::ferror(from) == 0 && std::fwrite(bytes.data(), 1, count, copy.get()) == count;
  }
  if (!is_copied || std::fflush(copy.get()) != 0) {
    throw Failure("cannot copy the piped audio to a temporary file: {}",
                  std::generic_category().message(errno));
  }
  return Recording(FileRange{fileno(copy.get())});
}

void print_summary(const Transcript& done, bool has_cloud) {
  const double seconds = done.timings.total_ms / 1000;
  const bool is_silent = done.text.value_or("").empty() && done.untranscribed.empty();
  print_note(escape_controls(fmt::format(
      "[{}{:.1f} s of sound in {:.2f} s, {:.0f}x real time{}{}]\n",
      is_silent ? "no speech in " : "", done.duration, seconds, done.duration / seconds,
      done.language ? ", language: " + *done.language : "",
      has_cloud ? fmt::format("; {}: {}", done.route.served_by.name, done.route.reason) : "")));
}

constexpr int kPollMilliseconds = 100;

void require_raw(std::string_view start) {
  for (const std::string_view mark :
       {"RIFF", "ID3", "OggS", "fLaC", "FORM", "RF64", "caff", "#!AMR", "\x1A\x45\xDF\xA3"}) {
    if (start.starts_with(mark) || start.find("ftyp") == 4)
      throw Failure("this is an audio file, and not raw samples; give it to `sedum transcribe`");
  }
}

// A read may end in the middle of a sample.
SoundSource open_standard_input() {
  if (input_is_terminal()) throw UsageError("pipe sound in, or leave out the - for the microphone");
  return [bytes = std::string(),
          is_first = true](std::span<std::int16_t> out) mutable -> std::ptrdiff_t {
    if (!wait_for_input(kStandardInput, kPollMilliseconds)) return 0;
    const std::size_t kept = bytes.size();
    bytes.resize(out.size_bytes());
    const std::ptrdiff_t count = read_some(kStandardInput, std::span(bytes).subspan(kept));
    if (count == 0) return -1;
    if (count < 0 && errno != EINTR && errno != EAGAIN)
      throw Failure("cannot read standard input: {}", std::generic_category().message(errno));
    bytes.resize(kept + std::max<std::ptrdiff_t>(count, 0));
    if (std::exchange(is_first, false)) require_raw(bytes);
    const std::size_t samples = bytes.size() / 2;
    std::memcpy(out.data(), bytes.data(), 2 * samples);
    bytes.erase(0, 2 * samples);
    return static_cast<std::ptrdiff_t>(samples);
  };
}

// Ctrl-C ends the sound and not the reply, so the last words are still written.
void record(const SoundSource& source, Listener listener, const std::atomic<bool>& is_over) {
  std::vector<std::int16_t> codes(1 << 15);
  std::vector<float> samples;
  for (std::ptrdiff_t count = 0; count >= 0 && !is_over && !InterruptScope::interrupted();) {
    count = source(codes);
    if (count <= 0) continue;
    samples.resize(count);
    std::ranges::transform(std::span(codes).first(count), samples.begin(),
                           [](float code) { return code / 32768; });
    while (!listener.push(samples) && !is_over)
      std::this_thread::sleep_for(std::chrono::milliseconds(kPollMilliseconds));
  }
}

// As much of its end as is sure to fit on one line, which can then be redrawn.
void show_partial(std::string_view text) {
  const std::size_t room = terminal_columns() - 1;
  if (text.size() > room) text.remove_prefix(text.size() - room);
  while (!text.empty() && (text[0] & 0xC0) == 0x80) text.remove_prefix(1);
  print_note(fmt::format("\r{}\x1b[K", escape_controls(text)));
}

}  // namespace

void transcribe_file(const TranscribeOptions& options) {
  constexpr double kSteps = 1000;
  const SpeechChoice& choice = options.speech;
  const bool has_cues = options.format == "srt" || options.format == "vtt";
  if (choice.json && has_cues) throw UsageError("give either --json or --format " + options.format);
  const bool as_json = choice.json || options.format == "json";
  const SpeechOptions request = speech_options(choice, {{"timestamps", has_cues}});
  set_memory_ceiling(choice.model.memory);  // A file's index or tags can be large.
  const Recording recording = open_recording(options.path);
  LoadedModel loaded = load_model(choice.model);
  Reply reply = transcribe(loaded.model, recording, request);

  const InterruptScope scope(InterruptScope::Repeat::kEndsProcess, &reply);
  Subtitles subtitles(options.format);
  print(subtitles.header());
  ProgressBar bar;
  TranscriptReservation reservation;
  std::string segments;  // As text, which takes a tenth of the memory.
  WithJson<Transcript> done;
  for (const auto& [kind, data] : reply) {
    if (kind == EventKind::kDone) done = parse<WithJson<Transcript>>(data);
    if (kind == EventKind::kProgress && !choice.quiet) {
      const double share = parse<SpeechProgress>(data).share.value_or(0);
      bar.update({.stage = "transcribe",
                  .done = static_cast<std::uint64_t>(share * kSteps),
                  .total = static_cast<std::uint64_t>(kSteps)});
    }
    if (kind != EventKind::kSegment) continue;
    if (as_json) {
      // A string that grows is copied, and its text comes again at the end.
      reservation.add(3 * data.size());
      segments.append(segments.empty() ? "" : ",").append(data);
    } else {
      bar.erase();
      print(subtitles.next(parse<Segment>(data)));
    }
  }
  bar.erase();
  refresh(loaded);

  if (as_json) {
    add_process_figures(loaded, done.json);
    done.json["backend"] = loaded.info.backend;
    print("{\"segments\":[");
    print(segments);
    print(fmt::format("],{}\n", dump(done.json).substr(1)));
  }
  note_untranscribed(done);
  if (done.finish_reason == FinishReason::kCancelled) throw Failure("interrupted");
  if (done.damage) throw Failure("{}; all that could be read was transcribed", *done.damage);
  if (!as_json && !choice.quiet) print_summary(done, request.router.has_value());
}

void listen_live(const ListenOptions& options) {
  const SpeechChoice& choice = options.speech;
  const bool draws = !choice.json && !choice.quiet && notes_can_redraw();
  Json keys{{"partials", !options.no_partials && (choice.json || draws)}};
  if (options.pause) keys["pause"] = *options.pause;
  SpeechOptions request = speech_options(choice, std::move(keys));
  request.sample_rate = options.rate;
  const LoadedModel loaded = load_model(choice.model);
  Listening live = listen(loaded.model, request);
  const SoundSource source =
      options.source == "-" ? open_standard_input() : open_microphone(options.device, options.rate);
  if (options.source != "-" && !choice.quiet) print_note("Listening. Ctrl-C stops.\n");

  const InterruptScope scope(InterruptScope::Repeat::kEndsProcess);
  std::atomic<bool> is_over = false;
  std::future<void> recording =
      std::async(std::launch::async, record, source, std::move(live.listener), std::cref(is_over));
  try {
    for (const Event& event : live.reply) {
      const SpeechEvent typed = parse_speech_event(event);
      if (const auto* done = std::get_if<Transcript>(&typed)) note_untranscribed(*done);
      const auto* segment = std::get_if<Segment>(&typed);
      const auto* partial = std::get_if<PartialSegment>(&typed);
      if (segment == nullptr && partial == nullptr) continue;
      if (draws) show_partial(partial == nullptr ? "" : partial->text);
      if (choice.json) {
        Json line = Json::parse(event.data);
        line["final"] = segment != nullptr;
        print_json(line);
      } else if (segment != nullptr) {
        print(segment->text + '\n');
      }
    }
  } catch (...) {
    is_over = true;
    throw;
  }
  recording.get();
}

}  // namespace sedum::cli
