target_sources(sedum_core PRIVATE
  attachment.cc audio_containers.cc synthetic_speech.cc image.cc image_file.cc log_mel.cc processor_settings.cc
  recording.cc resampler.cc resize.cc sound.cc tiler_gemma3.cc tiler_gemma4.cc tiler_idefics3.cc
  tiler_lfm2.cc tiler_qwen.cc tiling.cc utterance.cc voice.cc voice_activity.cc)
