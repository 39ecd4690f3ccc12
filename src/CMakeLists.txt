# The engine. Layers are listed from the bottom up; scripts/check_layers.py keeps that order.
add_library(sedum_core STATIC)
target_include_directories(sedum_core PUBLIC . ../include)
target_link_libraries(sedum_core PUBLIC sedum_json sedum_fmt sedum_xxhash Threads::Threads)

foreach(layer base platform quant format kernels graph nn models backends text convert store
              runtime tasks capi)
  add_subdirectory(${layer})
  # Compiling a layer as one unit instantiates the JSON library once for it, and not for each file.
  file(GLOB_RECURSE layer_sources ${layer}/*.cc)
  set_source_files_properties(${layer_sources} PROPERTIES UNITY_GROUP ${layer})
endforeach()
set_target_properties(sedum_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# The same engine as libsedum.so, with nothing but the C ABI visible.
add_library(sedum_shared SHARED capi/library.cc)
add_library(sedum::sedum ALIAS sedum_shared)
target_include_directories(sedum_shared PUBLIC ../include)
target_link_libraries(sedum_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,sedum_core>")
target_link_options(sedum_shared PRIVATE "LINKER:--gc-sections"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map")
set_target_properties(sedum_shared PROPERTIES OUTPUT_NAME sedum SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
