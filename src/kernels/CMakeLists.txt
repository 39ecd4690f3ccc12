target_sources(sedum_core PRIVATE greatest.cc select.cc)

# One object for each instruction set, and only these are built for more than the baseline.
function(sedum_kernel_set name source)
  add_library(sedum_kernels_${name} OBJECT ${source})
  target_include_directories(sedum_kernels_${name} PRIVATE ..)
  target_compile_options(sedum_kernels_${name} PRIVATE ${ARGN} ${sedum_kernel_options})
  target_sources(sedum_core PRIVATE $<TARGET_OBJECTS:sedum_kernels_${name}>)
endfunction()

set(sedum_kernel_options -O2 -fno-exceptions)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 warns about the undefined vectors inside its own AVX-512 headers.
  list(APPEND sedum_kernel_options -Wno-uninitialized -Wno-maybe-uninitialized)
endif()

sedum_kernel_set(scalar scalar/scalar.cc -DSEDUM_ROLLED)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  sedum_kernel_set(avx2 x86/avx2.cc ${avx2})
  sedum_kernel_set(avxvnni x86/avx_vnni.cc ${avx2} -mavxvnni)
  sedum_kernel_set(avx512 x86/avx512.cc ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
endif()
