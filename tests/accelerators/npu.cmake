add_library(npu_shim MODULE "${CMAKE_CURRENT_LIST_DIR}/npu_shim.cc")
target_link_libraries(npu_shim PRIVATE sedum_onnxruntime ${CMAKE_DL_LIBS})
target_compile_options(npu_shim PRIVATE -O0)
set_target_properties(npu_shim PROPERTIES CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
