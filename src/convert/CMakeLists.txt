target_sources(sedum_core PRIVATE
  budget.cc
  cache_plan.cc
  calibration.cc
  calibration_image.cc
  convert.cc
  directions_file.cc
  encode.cc
  feedback.cc
  keep.cc
  memory_needs.cc
  preparation.cc
  probe.cc
  quantiser.cc
  recipe.cc
  smoothing.cc)
