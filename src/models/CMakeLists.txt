target_sources(sedum_core PRIVATE bert.cc families.cc gemma2.cc gemma3.cc gemma4.cc
                                  gemma4_sound.cc gemma4_vision.cc granite.cc lfm2.cc lfm3.cc
                                  llama.cc mistral.cc parakeet.cc phi3.cc qwen2.cc qwen3.cc
                                  qwen3_5.cc qwen3_5_vision.cc smollm3.cc towers.cc whisper.cc)
# Families use the same names for their parts, so each is compiled alone.
file(GLOB families *.cc)
set_source_files_properties(${families} TARGET_DIRECTORY sedum_core
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                       COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
