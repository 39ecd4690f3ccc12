// A reply whose events are the text of a recording, or of live sound.
//
// Voice detection cuts the sound into utterances at its pauses, and each is transcribed by itself.
// Fixed windows were rejected, because they cut words in two and make a model invent text for
// silence. It holds one utterance at a time, so only the transcript grows with the length.
#pragma once

#include <deque>

#include "media/recording.h"
#include "media/voice.h"
#include "runtime/event.h"
#include "speech/coverage.h"
#include "speech/feed.h"
#include "speech/partial.h"

namespace sedum::speech {

// A final phrase, with what a reviewer needs to decide whether a cloud should transcribe it again.
struct PhraseToReview {
  std::span<const float> samples;
  const Phrase& phrase;
  std::string_view text_language;  // Empty if it is not known.
  bool has_low_confidence;
  const std::atomic<bool>& cancelled;
};

struct Verdict {
  std::string code;
  std::string reason;
  std::optional<std::string> cloud_text;
};

// Sees each final phrase, and may have another text for it.
using Reviewer = std::function<Verdict(const PhraseToReview& reviewed)>;

class Transcription : public EventSource {
 public:
  // One of the two.
  struct Source {
    std::unique_ptr<RecordingReader> recording;
    std::shared_ptr<Feed> live;
  };
  static Result<std::unique_ptr<Transcription>> start(std::shared_ptr<Executor> executor,
                                                      Source source, const SpeechRequest& request,
                                                      Reviewer reviewer);

  Result<Event> next() override;
  void cancel() override { cancelled_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  Transcription(Source source, SpeechRequest request, Reviewer reviewer)
      : source_(std::move(source)), request_(std::move(request)), reviewer_(std::move(reviewer)) {}

  Status advance();
  Result<std::size_t> read();
  Status catch_up();
  Status finalise(const Utterance& utterance);
  void note_untranscribed(const Utterance& sound);
  Verdict review(const Utterance& sound, const Phrase& phrase) const;
  void give_segment(Phrase phrase, const Verdict& verdict);
  void give_partial(const std::string& text, std::uint64_t start);
  void withdraw_partial() { give_partial("", samples_read_); }
  void give_progress();
  void finish();

  Source source_;
  SpeechRequest request_;
  Reviewer reviewer_;
  VoiceDetector detector_{{}};
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<Recogniser> recogniser_;
  Partial partial_;

  std::uint64_t samples_read_ = 0;
  std::uint64_t samples_reported_ = 0;
  bool is_ending_early_ = false;
  std::optional<Utterance> ended_early_;  // The last utterance, if it ended at a short pause.
  bool has_read_all_ = false;
  bool has_ended_ = false;
  bool shows_partial_ = false;

  Reservation transcript_room_;
  std::string text_;                                                    // Of a recording.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> untranscribed_;  // Starts and ends.
  std::string language_;                                                // Of the last segment.
  std::size_t segments_ = 0;
  std::size_t cloud_segments_ = 0;
  double confidence_sum_ = 0;
  Verdict notable_;  // Of the last segment that was not simply confident.
  Clock::time_point started_ = Clock::now();

  std::deque<Event> events_;
  std::optional<Error> failure_;
};

}  // namespace sedum::speech
