target_sources(sedum_core PRIVATE
  alignment.cc coverage.cc ctc.cc speech_session.cc feed.cc partial.cc speech_request.cc transcription.cc
  whisper.cc whisper_rules.cc)
