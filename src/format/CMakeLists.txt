target_sources(sedum_core PRIVATE reader.cc writer.cc)
