target_sources(sedum_core PRIVATE builder.cc encoder_functions.cc functions.cc graph.cc weights.cc)
