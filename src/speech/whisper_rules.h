// Whisper's control tokens, and what its decoder may write next.
#pragma once

#include <span>

#include "speech/speech_session.h"

namespace sedum::speech {

// In the order of their ids. Text comes before them all, and timestamps after.
struct Controls {
  Token end;
  Token start;  // The languages follow it.
  Token translate;
  Token transcribe;
  Token previous;
  Token no_speech;
  Token no_timestamps;

  static Result<Controls> of(const Model& model);
  Token first_time() const { return no_timestamps + 1; }
  bool is_time(Token token) const { return token >= first_time(); }
};

// Takes what may not follow `written` out of the logits. Timestamps come in pairs, and never go
// back.
void apply_rules(const Controls& controls, std::span<const Token> written, bool has_timestamps,
                 SpeechSession& session, std::span<float> logits);

// How many of the last tokens repeat those before them, if so many that it must be a loop.
std::size_t looped_tokens(std::span<const Token> text);

}  // namespace sedum::speech
