# The engine. Layers are listed from the bottom up; scripts/check_layers.py keeps that order.
add_library(sedum_core STATIC)
target_include_directories(sedum_core PUBLIC . ../include)
target_link_libraries(sedum_core PUBLIC sedum_json sedum_fmt sedum_xxhash Threads::Threads)

foreach(layer base platform quant format kernels graph nn models backends text convert store
              runtime tasks capi)
  add_subdirectory(${layer})
endforeach()

# The same engine as libsedum.so, with nothing but the C ABI visible.
add_library(sedum_shared SHARED capi/library.cc)
add_library(sedum::sedum ALIAS sedum_shared)
target_include_directories(sedum_shared PUBLIC ../include)
target_link_libraries(sedum_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,sedum_core>")
target_link_options(sedum_shared PRIVATE "LINKER:--gc-sections"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map")
set_target_properties(sedum_shared PROPERTIES OUTPUT_NAME sedum SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
