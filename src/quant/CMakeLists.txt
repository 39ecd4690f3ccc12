target_sources(sedum_core PRIVATE decode.cc encode.cc tensor.cc)
