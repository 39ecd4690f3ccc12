target_sources(sedum_core PRIVATE builder.cc weights.cc)
