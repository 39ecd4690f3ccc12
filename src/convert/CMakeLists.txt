target_sources(sedum_core PRIVATE
  balance.cc
  budget.cc
  cache_plan.cc
  calibration.cc
  calibration_text.cc
  convert.cc
  description.cc
  encode.cc
  feedback.cc
  quantiser.cc
  safetensors.cc)
