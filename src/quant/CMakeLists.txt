target_sources(sedum_core PRIVATE blocks.cc decode.cc encoding.cc)
