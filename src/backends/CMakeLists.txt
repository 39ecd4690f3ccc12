target_sources(sedum_core PRIVATE
  costs.cc
  cpu/attention_stage.cc
  cpu/cpu_backend.cc
  cpu/cpu_state.cc
  cpu/kv_cache.cc
  cpu/linear_stage.cc
  cpu/plan.cc
  cpu/recurrent_stage.cc
  cpu/row_stage.cc
  cpu/window_stage.cc
  cpu/workspace.cc
  recurrent_state.cc
  reference/encoder_ops.cc
  reference/reference.cc)
