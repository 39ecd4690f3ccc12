target_sources(sedum_core PRIVATE conversation.cc drafter.cc prefill.cc reply.cc request.cc sampler.cc)
