target_sources(sedum_core PRIVATE reader.cc settings.cc writer.cc)
