target_sources(sedum_core PRIVATE config.cc decoder.cc draft_head.cc model_spec.cc pooling.cc rope.cc
                                  shared_blocks.cc transducer.cc)
