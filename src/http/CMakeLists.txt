target_sources(sedum_core PRIVATE client.cc url.cc)
