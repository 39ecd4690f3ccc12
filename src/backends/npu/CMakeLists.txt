target_sources(sedum_npu PRIVATE
  attention.cc
  compiler.cc
  formulas.cc
  gather.cc
  lowering.cc
  matrices.cc
  model_editor.cc
  net.cc
  npu_backend.cc
  pipeline.cc
  program.cc
  provider.cc
  runtime.cc
  schedule.cc
  scratch.cc
  segment.cc
  weight_reader.cc)
target_link_libraries(sedum_npu PRIVATE sedum_onnxruntime)

if(SEDUM_BUILD_TESTS)
  include("${PROJECT_SOURCE_DIR}/tests/accelerators/npu.cmake")
endif()
