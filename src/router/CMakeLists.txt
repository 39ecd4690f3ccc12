target_sources(sedum_core PRIVATE calibrate.cc calibration.cc calibration_files.cc cloud.cc
  cloud_reply.cc cloud_request.cc cloud_speech.cc cloud_stream.cc default_fit.cc dialect.cc
  examples.cc exercises.cc fit.cc grading.cc http_call.cc metrics.cc observe.cc plain_text.cc
  redaction.cc regression.cc reports.cc routed_reply.cc router.cc sample.cc secret_labels.cc
  secret_numbers.cc secrets.cc token_meter.cc)

foreach(name calls knowledge numbers requests settings texts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exercises/${name}.json)
  file(READ exercises/${name}.json text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"json(@text@)json\"sv" @ONLY)
endforeach()
target_include_directories(sedum_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
