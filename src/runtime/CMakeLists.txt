target_sources(sedum_core PRIVATE
  accelerator_cache.cc batcher.cc benchmark.cc executor.cc executor_description.cc
  image_encoder.cc image_processor.cc model.cc placement.cc prefix_cache.cc private_replies.cc
  session.cc session_file.cc)
