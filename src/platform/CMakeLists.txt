target_sources(sedum_core PRIVATE file.cc mapping.cc)
