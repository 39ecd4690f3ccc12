// The x86 intrinsics. With SEDUM_EMULATE the tests supply them instead, so that a host with only
// AVX2 can run the source of the other sets.
#pragma once

#ifdef SEDUM_EMULATE
#define SEDUM_VECTOR_REGISTER "+m"
#else
#include <immintrin.h>
#define SEDUM_VECTOR_REGISTER "+v"
#endif
