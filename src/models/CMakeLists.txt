target_sources(sedum_core PRIVATE families.cc llama.cc qwen3.cc)
# Families use the same names for their parts, so each is compiled alone.
file(GLOB families *.cc)
set_source_files_properties(${families} TARGET_DIRECTORY sedum_core
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
