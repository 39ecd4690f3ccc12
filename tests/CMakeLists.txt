if(CMAKE_CROSSCOMPILING OR SEDUM_GTEST_SOURCE)
  set(SEDUM_GTEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source, for a cross build")
  add_subdirectory("${SEDUM_GTEST_SOURCE}" googletest EXCLUDE_FROM_ALL SYSTEM)
  target_compile_options(gtest PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()

# Before version 20, libc++ keeps std::jthread among its experimental parts.
add_compile_definitions($<$<PLATFORM_ID:Darwin>:_LIBCPP_ENABLE_EXPERIMENTAL>)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
if(WIN32)
  set(other_system posix)
else()
  set(other_system windows)
endif()
list(FILTER test_sources EXCLUDE REGEX "/platform/${other_system}/")
add_executable(sedum_tests ${test_sources})
target_include_directories(sedum_tests PRIVATE .)
target_link_libraries(sedum_tests PRIVATE sedum_core GTest::gtest_main)
# Tests spend their time in the engine, so optimising them would only slow the build.
target_compile_options(sedum_tests PRIVATE -O0)
# Each unit parses GoogleTest and the JSON library again, here and in clang-tidy, so neighbouring
# folders share one. Names at namespace scope must differ within a unit.
set_target_properties(sedum_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(folders base,foreign,text kernels,quant backends,convert,format,graph,platform,posix
                http,store
                capi,media,runtime,speech chat,constraints,router cli retrieval support)
  string(REPLACE , _ unit ${folders})
  string(REPLACE , | pattern ${folders})
  set(unit_sources ${test_sources})
  list(FILTER unit_sources INCLUDE REGEX "/(${pattern})/[^/]+$")
  set_source_files_properties(${unit_sources} PROPERTIES UNITY_GROUP ${unit})
endforeach()
# These use the C++ SDK, which has types of the same names as the engine's.
set_source_files_properties(runtime/threads_abi_test.cc store/abi_test.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME sedum_tests COMMAND sedum_tests)

add_executable(model_probe models/model_probe.cc)
target_link_libraries(model_probe PRIVATE sedum_shared)
target_compile_options(model_probe PRIVATE -O0)

if(WIN32)
  sedum_windows_program(sedum_tests)
  sedum_windows_program(model_probe)
  # A program finds a library that is beside it.
  set_target_properties(model_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  return()
endif()

add_subdirectory(media)
add_subdirectory(text)

foreach(path IN ITEMS runtime/draft_head_probe speech/speech_probe speech/transducer_probe)
  cmake_path(GET path FILENAME probe)
  add_executable(${probe} ${path}.cc)
  target_include_directories(${probe} PRIVATE .)
  target_link_libraries(${probe} PRIVATE sedum_core)
  target_compile_options(${probe} PRIVATE -O0)
endforeach()

# These declare what they call, so they compile, and are linted, on any system.
add_library(other_systems_heif OBJECT ../src/platform/android/heif.cc ../src/platform/apple/heif.cc)
target_link_libraries(other_systems_heif PRIVATE sedum_core)

add_executable(answer_probe constraints/answer_probe.cc)
target_link_libraries(answer_probe PRIVATE sedum_core)
target_compile_options(answer_probe PRIVATE -O0)

# Built with the tests, so that it is linted and keeps compiling.
add_executable(mixed_cores ../bench/mixed_cores.cc)
target_include_directories(mixed_cores PRIVATE .)
target_link_libraries(mixed_cores PRIVATE sedum_core)

# The VNNI sets' own source, compiled for AVX2 through SIMDe, for hosts that lack them.
find_path(SEDUM_SIMDE simde/x86/avx512/dpbusd.h)
function(sedum_emulated_set source table emulated_table)
  add_library(sedum_${emulated_table} OBJECT "${PROJECT_SOURCE_DIR}/src/kernels/x86/${source}")
  target_include_directories(sedum_${emulated_table} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(sedum_${emulated_table} SYSTEM PRIVATE "${SEDUM_SIMDE}")
  target_compile_definitions(sedum_${emulated_table} PRIVATE SEDUM_EMULATE ${table}=${emulated_table})
  target_compile_options(sedum_${emulated_table} PRIVATE -O0 -mavx2 -mfma -mf16c -Wno-psabi
                         -include "${CMAKE_CURRENT_SOURCE_DIR}/support/emulated_intrinsics.h")
  set_target_properties(sedum_${emulated_table} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(sedum_tests PRIVATE sedum_${emulated_table})
endfunction()

if(SEDUM_SIMDE AND TARGET sedum_kernels_avx512 AND NOT SEDUM_SANITIZE)
  sedum_emulated_set(avx_vnni.cc kAvxVnniKernels kEmulatedAvxVnni)
  sedum_emulated_set(avx512.cc kAvx512Kernels kEmulatedAvx512)
  set_property(SOURCE support/kernel_sets.cc PROPERTY COMPILE_DEFINITIONS SEDUM_HAS_EMULATION)
endif()
