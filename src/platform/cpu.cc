#include "platform/cpu.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sched.h>
#endif

namespace sedum {
namespace {

#ifdef __x86_64__
struct CpuidLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

CpuidLeaf cpuid(unsigned leaf, unsigned subleaf = 0) {
  CpuidLeaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }
#endif

// The quota of one cgroup folder, in processors. Version 2 writes "max" and version 1 "-1" for
// none.
std::optional<double> quota_of(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

std::size_t usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::set<int> cores;  // Each is known by its first hardware thread.
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      std::ifstream siblings("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                             "/topology/thread_siblings_list");
      int first = 0;
      cores.insert(siblings >> first ? first : cpu);
    }
    return cores.size();
  }
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace

CpuFeatures cpu_features() {
  CpuFeatures features;
#ifdef __x86_64__
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return features;
  constexpr unsigned kSavesYmm = 0x06;
  constexpr unsigned kSavesZmm = 0xE6;
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  const CpuidLeaf extended = cpuid(7);
  features.avx2 = has_all(saved, kSavesYmm) && has_all(extended.ebx, bit_AVX2);
  features.avx_vnni = features.avx2 && extended.eax >= 1 && has_all(cpuid(7, 1).eax, bit_AVXVNNI);
  features.avx512_vnni =
      features.avx2 && has_all(saved, kSavesZmm) && has_all(extended.ecx, bit_AVX512VNNI) &&
      has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
#endif
  return features;
}

std::string processor_name() {
#ifdef __x86_64__
  const std::array leaves{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), CpuidLeaf{}};
  std::string name(reinterpret_cast<const char*>(leaves.data()));
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
#else
  return "unknown";
#endif
}

std::optional<std::size_t> cgroup_cpu_quota(const std::string& root) {
  std::optional<double> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "id:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount's root, so the walk goes all the way up.
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      if (const auto quota = quota_of(mount + path))
        least = std::min(*quota, least.value_or(*quota));
      if (path.find('/') == std::string::npos) break;
    }
  }
  if (!least) return std::nullopt;
  return std::max<std::size_t>(1, static_cast<std::size_t>(*least));
}

std::size_t default_thread_count() {
  const std::size_t cores = std::max<std::size_t>(1, usable_cores());
  return std::min(cores, cgroup_cpu_quota().value_or(cores));
}

}  // namespace sedum
