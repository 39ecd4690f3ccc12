add_executable(text_probe text_probe.cc)
target_link_libraries(text_probe PRIVATE sedum_core)
target_compile_options(text_probe PRIVATE -O0)
