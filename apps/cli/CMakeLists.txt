add_executable(sedum_cli
  arguments.cc attachments.cc input.cc line_editor.cc loading.cc main.cc microphone.cc network.cc
  output.cc progress.cc
  commands/bench.cc commands/calibrate.cc commands/embed.cc commands/eval.cc commands/index.cc
  commands/info.cc commands/run.cc commands/run_chat.cc commands/run_conversation.cc
  commands/run_reply.cc commands/run_session.cc commands/serve.cc commands/speech.cc
  commands/store.cc)
target_sources(sedum_cli PRIVATE commands/microphones.cc commands/report.cc)
target_link_libraries(sedum_cli PRIVATE sedum_miniaudio)
target_include_directories(sedum_cli PRIVATE .)
target_compile_definitions(sedum_cli PRIVATE FMT_HEADER_ONLY)
target_link_libraries(sedum_cli PRIVATE
  sedum_core sedum_server sedum_cli11 sedum_fmt sedum_json ${CMAKE_DL_LIBS})
set_target_properties(sedum_cli PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 OUTPUT_NAME sedum RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(WIN32)
  target_sources(sedum_cli PRIVATE windows/console.cc windows/file_lock.cc windows/interrupts.cc
                                   windows/transport.cc)
  target_link_libraries(sedum_cli PRIVATE winhttp)
  sedum_windows_program(sedum_cli)
else()
  target_sources(sedum_cli PRIVATE posix/console.cc posix/file_lock.cc posix/interrupts.cc)
endif()
if(ANDROID)
  target_sources(sedum_cli PRIVATE android/transport.cc)
elseif(NOT WIN32)
  # libcurl and libedit are loaded when first needed, so only their headers are used here.
  find_path(SEDUM_CURL_INCLUDE_DIR curl/curl.h REQUIRED)
  find_path(SEDUM_EDIT_INCLUDE_DIR histedit.h REQUIRED)
  target_include_directories(sedum_cli SYSTEM PRIVATE
    "${SEDUM_CURL_INCLUDE_DIR}" "${SEDUM_EDIT_INCLUDE_DIR}")
  target_sources(sedum_cli PRIVATE posix/libedit.cc posix/transport.cc)
  set(has_libedit ON)
endif()
target_compile_definitions(sedum_cli PRIVATE SEDUM_LIBEDIT=$<BOOL:${has_libedit}>)

# A command's time goes to the engine, and a first run waits for this build. It is not -O0, because
# the linker keeps this target's copy of each inline function that the engine also has.
target_compile_options(sedum_cli PRIVATE $<$<CONFIG:Release>:-O1>)
# CLI11 is slow to compile, so it gets a core of its own.
set_source_files_properties(arguments.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
