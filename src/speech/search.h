// Finds the tokens in the rows of a CTC model's encoder, or of a transducer's.
//
// The search is greedy, except where the app has listed words. A hypothesis may then take a less
// likely token, but only towards one of those words: it gains a bonus if it spells the word out,
// and is dropped if it strays. So all other text is just as it would have been. An ordinary beam
// was rejected, since it would take several times as long everywhere, and change words that were
// right.
#pragma once

#include "speech/speech_session.h"
#include "speech/word_list.h"

namespace sedum::speech {

struct Emission {
  Token token;
  std::size_t row;
  std::size_t end_row;
  float log_probability;
};

class Search {
 public:
  // All must outlive it. It never gives a token that is `barred`.
  Search(SpeechSession& session, const WordList& words, std::span<const Token> barred = {});

  // Takes the encoder's next rows, and may change them.
  Status advance(std::span<float> rows);
  // The best tokens, if there were to be no more rows.
  const std::vector<Emission>& tokens() const { return best().emissions; }
  // Settles on those, and forgets this many of the first.
  void drop_tokens(std::size_t count);

 private:
  struct Hypothesis {
    std::vector<Emission> emissions;
    std::size_t row = 0;  // The next that it reads.
    std::size_t tokens_at_row = 0;
    Token last;  // A transducer's last token, or CTC's last choice, which may be a blank.
    // The prediction network's last result, which has yet to take in `last` if it `is_stale`.
    std::shared_ptr<const std::vector<float>> prediction;
    bool is_stale = true;
    float score = 0;
    WordList::Match match;
    float debt = 0;      // What it has given up for the present word, against greedy choices.
    float priority = 0;  // Its score, with what that word has earned so far.
  };

  // One hypothesis's view of one row.
  struct Choices {
    std::span<const float> logits;  // Of the tokens and the blank.
    float best;
    bool best_strays;      // From every listed word.
    float total;           // Their log-sum-exp.
    std::size_t duration;  // In rows.
  };

  bool is_transducer() const { return session_->audio().decoding == SpeechDecoding::kTransducer; }
  const Hypothesis& best() const;
  Status predict(std::span<Hypothesis> batch);
  Result<std::span<float>> join(std::span<const Hypothesis> batch, std::span<const float> row);
  void branch(const Hypothesis& from, std::span<float> logits);
  bool is_emitted(const Hypothesis& from, Token token) const;
  void extend(const Hypothesis& from, const Choices& choices, Token token);
  void prune();

  SpeechSession* session_;
  const WordList* words_;
  std::span<const Token> barred_;
  Token blank_;
  std::size_t rows_ = 0;  // That it has been given.
  std::vector<Hypothesis> hypotheses_;
};

}  // namespace sedum::speech
