target_sources(sedum_core PRIVATE
  costs.cc
  cpu/attention_stage.cc
  cpu/cpu_backend.cc
  cpu/kv_cache.cc
  cpu/linear_stage.cc
  cpu/plan.cc
  cpu/row_stage.cc
  cpu/workspace.cc
  reference/reference.cc)
