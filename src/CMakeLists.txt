# The engine. Layers are listed from the bottom up; scripts/check_includes.py keeps that order.
add_library(sedum_core STATIC)
target_include_directories(sedum_core PUBLIC . ../include)
target_link_libraries(sedum_core PUBLIC sedum_json sedum_fmt sedum_xxhash Threads::Threads)

foreach(layer base platform quant format kernels graph nn models backends text convert store
              runtime tasks capi)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt")
    add_subdirectory(${layer})
  endif()
endforeach()
