target_sources(sedum_core PRIVATE calibrate.cc calibration.cc cloud.cc cloud_reply.cc
  cloud_request.cc cloud_speech.cc cloud_stream.cc dialect.cc examples.cc http_call.cc metrics.cc
  observe.cc plain_text.cc redaction.cc regression.cc routed_reply.cc router.cc secret_labels.cc
  secret_numbers.cc secrets.cc token_meter.cc)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS requests.json settings.json)
foreach(name requests settings)
  file(READ ${name}.json text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"json(@text@)json\"" @ONLY)
endforeach()
target_include_directories(sedum_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
