find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
add_executable(sedum_tests ${test_sources})
target_include_directories(sedum_tests PRIVATE .)
target_link_libraries(sedum_tests PRIVATE sedum_core GTest::gtest_main)
# Tests spend their time in the engine, so optimising them would only slow the build.
target_compile_options(sedum_tests PRIVATE -O0)
add_test(NAME sedum_tests COMMAND sedum_tests)
add_subdirectory(text)
