target_sources(sedum_core PRIVATE conversation.cc drafter.cc evidence.cc prefill.cc
                                  privacy.cc reply.cc reply_output.cc request.cc request_fit.cc
                                  request_images.cc
                                  sampler.cc)
