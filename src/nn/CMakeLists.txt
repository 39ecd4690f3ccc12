target_sources(sedum_core PRIVATE config.cc decoder.cc rope.cc)
