target_sources(sedum_core PRIVATE
  accelerator_cache.cc adapters.cc background.cc batcher.cc benchmark.cc draft_head_run.cc executor.cc
  executor_description.cc executor_draft.cc
  attachment_encoder.cc attachment_processor.cc model.cc placement.cc prefix_cache.cc private_replies.cc
  session.cc session_file.cc)
if(SEDUM_REPORT)
  target_sources(sedum_core PRIVATE device_speed.cc made_up_model.cc self_test.cc
    ../platform/system_info.cc ../platform/temporary_mapping.cc)
  # On Windows it has the system's macros, which the rest of its layer's unit must not see.
  set_source_files_properties(../platform/system_info.cc TARGET_DIRECTORY sedum_core
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
