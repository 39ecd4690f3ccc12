target_sources(sedum_core PRIVATE drafter.cc reply.cc request.cc sampler.cc)
