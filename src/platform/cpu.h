// What the processor can do, and how much of it this process may use.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sedum {

// Each is true only if the operating system also saves the registers that it needs.
struct CpuFeatures {
  bool avx2 = false;  // With FMA and F16C.
  bool avx_vnni = false;
  bool avx512_vnni = false;  // With F, BW, DQ and VL.
};

CpuFeatures cpu_features();
std::string processor_name();

// The least of the physical cores in the affinity mask and the cgroup quota. Two threads on one
// core share its multipliers, and threads past the quota spend it spinning.
std::size_t default_thread_count();

// Whole processors that the tightest enclosing cgroup allows, if any sets a quota. `root` is put
// before /proc and /sys.
std::optional<std::size_t> cgroup_cpu_quota(const std::string& root = "");

}  // namespace sedum
