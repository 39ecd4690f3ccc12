target_sources(sedum_core PRIVATE
  cache_plan.cc
  calibration.cc
  calibration_image.cc
  convert.cc
  encode.cc
  feedback.cc
  keep.cc
  preparation.cc
  probe.cc
  quantiser.cc
  recipe.cc
  smoothing.cc)
