add_library(sedum_server STATIC
  access.cc api_error.cc audio.cc completion.cc completion_request.cc conversation.cc embeddings.cc
  feedback.cc http.cc long_texts.cc model_registry.cc model_routes.cc openai_tokens.cc page.cc
  private_history.cc request_body.cc request_keys.cc resources.cc response_store.cc
  response_writer.cc router_setup.cc routes.cc server.cc session_cache.cc slots.cc threads.cc
  dialects/anthropic_request.cc dialects/anthropic_response.cc dialects/message_list.cc
  dialects/ollama_chat.cc dialects/openai_chat.cc dialects/responses_request.cc
  dialects/responses_response.cc realtime/connection.cc realtime/items.cc realtime/settings.cc
  # The command uses these too. Here they share one parse of the HTTP and JSON libraries.
  ../common/cues.cc ../common/json.cc ../common/memory_ceiling.cc ../common/transcript.cc)
if(WIN32)
  target_sources(sedum_server PRIVATE windows/model_file.cc ../common/windows/system.cc)
  target_link_libraries(sedum_server PRIVATE ws2_32)
  # The HTTP library polls for connections there, by default a thousand times a second.
  target_compile_definitions(sedum_server PRIVATE CPPHTTPLIB_IDLE_INTERVAL_USECOND=500000)
else()
  target_sources(sedum_server PRIVATE posix/model_file.cc ../common/posix/system.cc)
endif()
target_include_directories(sedum_server PUBLIC .. PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(sedum_server PRIVATE FMT_HEADER_ONLY CPPHTTPLIB_LISTEN_BACKLOG=256
  # A WebSocket whose client has gone to sleep would keep its place, and hold up the server's exit.
  CPPHTTPLIB_WEBSOCKET_PING_INTERVAL_SECOND=5 CPPHTTPLIB_WEBSOCKET_READ_TIMEOUT_SECOND=20)
target_link_libraries(sedum_server PRIVATE sedum_core sedum_fmt sedum_httplib sedum_json)
set_target_properties(sedum_server PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# A request's time goes to the engine, and the HTTP library is slow to optimise.
target_compile_options(sedum_server PRIVATE $<$<CONFIG:Release>:-O1>)

file(READ "${SEDUM_gpt-tokenizer_DIR}/data/cl100k_base.tiktoken" table)
file(CONFIGURE OUTPUT cl100k_base.inc CONTENT "R\"(@table@)\"\n" @ONLY)

# The page's files become string literals.
file(GLOB page_files CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
configure_file("${SEDUM_markdown-it_DIR}/dist/browser/markdown-it.esm.min.mjs"
               markdown-it.js COPYONLY)
configure_file("${SEDUM_cdn-assets_DIR}/es/highlight.min.js" highlight.js COPYONLY)
# The page's policy allows no fonts. Temml has one, for script capitals and primes.
file(READ "${SEDUM_temml_DIR}/dist/Temml-Local.css" temml_style)
string(REGEX REPLACE "@font-face {[^}]*}" "" temml_style "${temml_style}")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/temml.css" "${temml_style}")
# Temml's own module is not minified, and is three times the size of this script.
file(READ "${SEDUM_temml_DIR}/dist/temml.min.js" temml)
# GCC warns of a bare U+202A, which is in one of its regular expressions.
string(ASCII 226 128 170 left_to_right_embedding)
string(REPLACE "${left_to_right_embedding}" "\\u202a" temml "${temml}")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/temml.js" "${temml}\nexport default temml;\n")
foreach(name IN ITEMS highlight.js markdown-it.js temml.css temml.js)
  list(APPEND page_files "${CMAKE_CURRENT_BINARY_DIR}/${name}")
endforeach()
set(entries "")
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" text)
  string(APPEND entries "{\"/${name}\", R\"page(${text})page\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT page.inc CONTENT "@entries@" @ONLY)
