// The x86 intrinsics. With SEDUM_EMULATE they come from SIMDe, so that a host with only AVX2 can
// test the source of the other sets.
#pragma once

#ifdef SEDUM_EMULATE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#define SEDUM_VECTOR_REGISTER "+m"
#else
#include <immintrin.h>
#define SEDUM_VECTOR_REGISTER "+v"
#endif
