// The two things that bound speed, measured on the spot: machines differ, and shared ones change
// from minute to minute.
#pragma once

#include "base/bytes.h"
#include "kernels/table.h"
#include "platform/thread_pool.h"

namespace sedum {

struct HardwareLimits {
  double int8_macs_per_second;
  double bytes_per_second;
};

// Each is a median, as the speeds held against it are, and uses all threads. Bandwidth is that of
// reading `weights`.
HardwareLimits measure_limits(const Kernels& kernels, ThreadPool& pool, Bytes weights);

}  // namespace sedum
