target_sources(sedum_core PRIVATE file.cc folder.cc mapping.cc)
