target_sources(sedum_core PRIVATE decode.cc tensor.cc)
