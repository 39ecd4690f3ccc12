#include "speech/transcription.h"

#include <algorithm>
#include <cmath>

#include "foreign/buffer.h"
#include "speech/ending.h"

namespace sedum::speech {
namespace {

// Untranscribed stretches that are closer than this are reported as one.
constexpr std::uint64_t kJoinedSamples = kSampleRate;
// What the transcript takes at its peak, when it is copied into the last event. It is reserved in
// whole steps, since kTranscriptionBytes has room for the rest.
constexpr std::size_t kTextCopies = 6;
constexpr std::size_t kUntranscribedBytes = 384;
constexpr std::size_t kReservedStep = 1 << 20;

VoiceDetector::Rules rules_for(const AudioConfig& audio, const SpeechRequest& request,
                               const Recogniser& recogniser, bool is_live) {
  // Where every utterance of a file costs a whole window, it pays to have fewer.
  const double pause = request.pause.value_or(is_live ? 0.8 : audio.is_padded ? 4 : 2);
  VoiceDetector::Rules rules{.pause = static_cast<std::size_t>(std::lround(pause * kTicksInSecond)),
                             .margin = kTicksInSecond / (is_live ? 2 : 1),
                             .longest = audio.most_samples() / kTickSamples};
  if (is_live && !request.pause && recogniser.tells_endings())
    rules.short_pauses = {kTicksInSecond * 9 / 50, kTicksInSecond * 2 / 5};
  return rules;
}

std::uint64_t milliseconds_in(std::uint64_t samples) { return samples * 1000 / kSampleRate; }
double in_thousandths(double value) { return std::round(value * 1000) / 1000; }

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.erase(0, text.find_first_not_of(" \n"));
}

double compression_ratio(std::string_view text) {
  return static_cast<double>(text.size()) /
         static_cast<double>(sedum_foreign_compressed_size(text.data(), text.size()));
}

TimedText timed(const std::string& text, std::uint64_t start, std::uint64_t end) {
  return {trimmed(text), milliseconds_in(start), milliseconds_in(end)};
}

}  // namespace

Result<std::unique_ptr<Transcription>> Transcription::start(std::shared_ptr<Executor> executor,
                                                            Source source,
                                                            const SpeechRequest& request,
                                                            Reviewer reviewer) {
  const std::optional<AudioConfig> audio = executor->model().spec().audio;
  if (!audio) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is not a speech model; try parakeet:v3 or whisper:base",
                executor->model().file().name());
  }
  if (!reviewer && request.route == RoutePolicy::kCloud) {
    return fail(ErrorKind::kInvalidArgument,
                "`route` is \"cloud\", but no cloud is configured for speech");
  }
  const bool is_whisper = audio->decoding == SpeechDecoding::kWhisper;
  const bool is_live = source.live != nullptr;
  std::unique_ptr<Transcription> started(
      new Transcription(std::move(source), request, std::move(reviewer)));
  SEDUM_ASSIGN(SpeechSession session,
               SpeechSession::create(std::move(executor), started->cancelled_,
                                     /*reads_keys=*/is_whisper && request.wants_timestamps));
  SEDUM_ASSIGN(started->recogniser_,
               (is_whisper ? make_whisper : make_parakeet)(std::move(session), request));
  started->detector_ = VoiceDetector(rules_for(*audio, request, *started->recogniser_, is_live));
  started->notable_ = started->reviewer_ ? Verdict{"confident", "the device was sure enough"}
                                         : Verdict{"no_cloud", "no cloud is configured"};
  return started;
}

Result<Event> Transcription::next() {
  while (events_.empty() && !failure_) {
    const Status status = cancelled_ ? Status() : catching([&] { return advance(); });
    const bool is_done = !events_.empty() && is_last(events_.back());
    if (cancelled_ && !is_done) finish();
    if (!cancelled_ && !status.ok()) failure_ = status.error();
  }
  if (events_.empty()) return *failure_;
  return take_event(events_);
}

Status Transcription::advance() {
  if (const std::optional<Utterance> over = detector_.take()) {
    const std::optional<Utterance> ended = std::exchange(ended_early_, std::nullopt);
    if (std::exchange(is_ending_early_, false)) ended_early_ = over;
    if (!ended) return finalise(*over);
    SEDUM_ASSIGN(const bool has_words, adds_words(*ended, *over, *recogniser_));
    return has_words ? finalise(*over) : Status();
  }
  if (detector_.is_at_short_pause()) {
    SEDUM_ASSIGN(const bool is_over, is_complete(detector_.current(), *recogniser_));
    is_ending_early_ = is_over;
    detector_.resume(is_over);
    return {};
  }
  if (has_read_all_) {
    if (std::exchange(has_ended_, true)) {
      finish();
    } else {
      detector_.end();
    }
    return {};
  }
  if (source_.recording && samples_read_ > samples_reported_) give_progress();
  SEDUM_ASSIGN(const std::size_t count, read());
  // Only when nothing is waiting, so that a slow model skips partial texts instead of falling
  // behind.
  return source_.live && count == 0 && !has_read_all_ ? catch_up() : Status();
}

Result<std::size_t> Transcription::read() {
  std::vector<float> samples;
  SEDUM_ASSIGN(const bool goes_on,
               source_.live ? source_.live->read(samples) : source_.recording->read(samples));
  samples_read_ += samples.size();
  detector_.add(samples);
  has_read_all_ = !goes_on;
  return samples.size();
}

Status Transcription::catch_up() {
  if (samples_read_ == samples_reported_) {
    source_.live->wait(cancelled_);
    return {};
  }
  const bool would_delay_ending =
      detector_.nears_short_pause() && recogniser_->partials() != Partials::kStreamed;
  if (!detector_.is_in_utterance()) {
    withdraw_partial();
  } else if (request_.wants_partials && !would_delay_ending) {
    if (const Utterance current = detector_.current(); partial_.is_due(current, *recogniser_)) {
      SEDUM_ASSIGN(const std::string text, partial_.update(current, *recogniser_));
      const std::size_t first_voiced = current.voiced({0, current.ticks.size()}).bounds.first;
      give_partial(trimmed(text), current.start + first_voiced * kTickSamples);
    }
  }
  give_progress();
  return {};
}

Status Transcription::finalise(const Utterance& utterance) {
  SEDUM_ASSIGN(const std::vector<Passage> passages, transcribe_fully(*recogniser_, utterance));
  for (const Passage& passage : passages) {
    // Sound that gave no text is what a cloud is most needed for.
    const Utterance& sound = passage.sound;
    const Phrase phrase = passage.phrase.value_or(Phrase{.start = sound.start,
                                                         .end = sound.start + sound.samples.size(),
                                                         .text = " ",
                                                         .confidence = 0});
    if (passage.phrase) language_ = passage.language;
    const Verdict verdict = review(sound, phrase);
    if (passage.phrase || !trimmed(verdict.cloud_text.value_or("")).empty()) {
      give_segment(phrase, verdict);
    } else {
      note_untranscribed(sound);
    }
  }
  const std::size_t bytes =
      kTextCopies * text_.size() + kUntranscribedBytes * untranscribed_.size();
  return transcript_room_.grow_to(bytes - bytes % kReservedStep);
}

void Transcription::note_untranscribed(const Utterance& sound) {
  if (untranscribed_.empty() || sound.start > untranscribed_.back().second + kJoinedSamples)
    untranscribed_.emplace_back(sound.start, 0);
  untranscribed_.back().second = sound.start + sound.samples.size();
}

Verdict Transcription::review(const Utterance& sound, const Phrase& phrase) const {
  if (!reviewer_) return notable_;
  const bool has_low_confidence =
      phrase.confidence < request_.min_confidence.value_or(recogniser_->low_confidence());
  const bool is_english = request_.translates || recogniser_->is_english_only();
  const std::string_view text_language = is_english ? std::string_view("en") : language_;
  return reviewer_({sound.samples, phrase, text_language, has_low_confidence, cancelled_});
}

void Transcription::give_segment(Phrase phrase, const Verdict& verdict) {
  if (verdict.code != "confident") notable_ = verdict;
  if (verdict.cloud_text) {
    phrase.text.resize(phrase.text.starts_with(' ') ? 1 : 0);
    phrase.text += trimmed(*verdict.cloud_text);
    phrase.words.clear();
    ++cloud_segments_;
  }
  ++segments_;
  confidence_sum_ += phrase.confidence;
  if (trimmed(phrase.text).empty()) return;

  TranscriptSegment segment{
      .phrase = timed(phrase.text, phrase.start, phrase.end),
      .audio_ms = milliseconds_in(samples_read_),
      .language = language_,
      .route = {.served_by = verdict.cloud_text ? ServedBy::kCloud : ServedBy::kDevice,
                .confidence = in_thousandths(phrase.confidence),
                .reason = verdict.reason,
                .code = verdict.code},
      .no_speech = phrase.no_speech};
  segment.compression_ratio = in_thousandths(compression_ratio(segment.phrase.text));
  if (!request_.wants_timestamps) phrase.words.clear();
  for (const Word& word : phrase.words)
    segment.words.push_back(timed(word.text, word.start, word.end));
  events_.push_back(boxed(std::move(segment)));
  shows_partial_ = false;
  // Scripts without spaces are joined without one.
  const bool needs_space =
      !phrase.text.starts_with(' ') && static_cast<unsigned char>(phrase.text[0]) < 0x80;
  if (source_.recording) text_ += (needs_space ? " " : "") + phrase.text;
}

// An empty one takes back the last, if that came to nothing.
void Transcription::give_partial(const std::string& text, std::uint64_t start) {
  if (!std::exchange(shows_partial_, !text.empty()) && text.empty()) return;
  events_.push_back(
      boxed(PartialTranscript{text, milliseconds_in(start), milliseconds_in(samples_read_)}));
}

void Transcription::give_progress() {
  samples_reported_ = samples_read_;
  AudioProgress progress{.audio_ms = milliseconds_in(samples_read_)};
  if (source_.recording) progress.share = in_thousandths(source_.recording->progress());
  events_.emplace_back(progress);
}

void Transcription::finish() {
  if (!cancelled_) withdraw_partial();
  TranscriptResult result{
      .language = segments_ == 0 ? recogniser_->language() : language_,
      .duration_ms = milliseconds_in(samples_read_),
      .finish_reason = cancelled_ ? FinishReason::kCancelled : FinishReason::kStop,
      .total_ms = std::chrono::duration<double, std::milli>(Clock::now() - started_).count(),
      .route = {.reason = notable_.reason, .code = notable_.code}};
  if (source_.recording) {
    result.text = trimmed(text_);
    result.damage = source_.recording->damage();
  }
  for (const auto& [start, end] : untranscribed_)
    result.untranscribed.push_back(timed("", start, end));
  if (cloud_segments_ > 0)
    result.route.served_by = cloud_segments_ == segments_ ? ServedBy::kCloud : ServedBy::kBoth;
  if (segments_ > 0)
    result.route.confidence = in_thousandths(confidence_sum_ / static_cast<double>(segments_));
  events_.push_back(boxed(std::move(result)));
}

}  // namespace sedum::speech
