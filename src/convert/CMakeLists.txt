target_sources(sedum_core PRIVATE
  adapter_encoding.cc
  cache_plan.cc
  calibration.cc
  calibration_image.cc
  convert.cc
  encode.cc
  experts.cc
  feedback.cc
  grid.cc
  keep.cc
  preparation.cc
  probe.cc
  quantiser.cc
  recipe.cc
  smoothing.cc)
