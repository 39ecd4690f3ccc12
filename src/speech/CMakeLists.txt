target_sources(sedum_core PRIVATE
  alignment.cc coverage.cc encoder_stream.cc ending.cc feed.cc parakeet.cc partial.cc search.cc
  speech_request.cc speech_session.cc transcription.cc whisper.cc whisper_rules.cc word_list.cc
  word_timer.cc)
