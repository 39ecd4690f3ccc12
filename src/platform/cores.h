// Which of the processor's cores this process may use, and which are worth using.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace sedum {

// The least of the big cores in the affinity mask and the cgroup quota. Two threads on one core
// share its multipliers, and threads past the quota spend it spinning.
std::size_t default_thread_count();

// The hardware threads to keep a pool of this size on. Empty if there is nothing to gain.
std::vector<int> preferred_cpus(std::size_t threads);
// Asks the system to keep the calling thread on those, which are the big cores.
void prefer_big_cores(const std::vector<int>& cpus);

// The rest read Linux's files, with `root` put before /proc and /sys.

struct BigCores {
  std::vector<int> cpus;  // Their hardware threads.
  std::size_t count;
};

// Leaves out the slowest kind of core, if it has under half the capacity of the fastest. Where an
// Arm kernel gives only clocks, the line is 85%.
BigCores big_cores_among(const std::vector<int>& cpus, const std::string& root = "");

// Whole processors that the tightest enclosing cgroup allows, if any sets a quota.
std::optional<std::size_t> cgroup_cpu_quota(const std::string& root = "");

}  // namespace sedum
