target_sources(sedum_core PRIVATE embed.cc)
