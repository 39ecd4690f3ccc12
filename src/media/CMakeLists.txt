target_sources(sedum_core PRIVATE babble.cc log_mel.cc recording.cc resampler.cc utterance.cc
                                  voice.cc)
