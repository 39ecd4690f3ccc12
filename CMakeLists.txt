cmake_minimum_required(VERSION 3.25)
project(sedum VERSION 0.1.0 LANGUAGES C CXX)

option(SEDUM_BUILD_CLI "Build the sedum command" ${PROJECT_IS_TOP_LEVEL})
option(SEDUM_CHAT_ONLY "Leave out speech, routing, constraints and tools, for the smallest library" OFF)
option(SEDUM_BUILD_TESTS "Build the tests" OFF)
option(SEDUM_BUILD_FUZZERS "Link the fuzz targets, which needs clang" OFF)
set(SEDUM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction is off because one ulp can flip an int8 code, and the compiler would be free to fuse
# the same expression differently in prefill and in decode.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off -fno-math-errno -ffunction-sections -fdata-sections)
if(SEDUM_SANITIZE)
  add_compile_options(-fsanitize=${SEDUM_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SEDUM_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/dependencies.cmake)
include(cmake/foreign.cmake)

add_subdirectory(src)
if(SEDUM_BUILD_CLI)
  add_subdirectory(apps/server)
  add_subdirectory(apps/cli)
endif()
if(SEDUM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SEDUM_BUILD_TESTS OR SEDUM_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
