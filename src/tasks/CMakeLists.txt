target_sources(sedum_core PRIVATE reply.cc request.cc sampler.cc)
