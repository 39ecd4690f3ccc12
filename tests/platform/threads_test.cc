#include <array>
#include <chrono>
#include <csignal>

#include "platform/cpu.h"
#include "platform/thread_pool.h"
#include "support/testing.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace sedum {
namespace {

TEST(ThreadPool, RunsEveryItemOnceAndNeverSharesAWorkerNumber) {
  for (const std::size_t threads : {1, 2, 3, 9}) {
    const auto pool = must(ThreadPool::create(threads));
    std::vector<std::atomic<int>> inside(threads);
    for (std::size_t round = 0; round < 600; ++round) {
      // Now and then, long enough for the workers to fall asleep.
      if (round % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      std::vector<int> visits(round % 40);
      pool->for_each(visits.size(), [&](std::size_t item, std::size_t worker) {
        visits[item] += ++inside.at(worker);
        --inside[worker];
      });
      ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
    }
  }
}

TEST(ThreadPool, LetsOthersTakeTheShareOfAWorkerThatIsStuck) {
  const auto pool = must(ThreadPool::create(2));
  std::atomic<int> done = 0;
  pool->for_each(100, [&](std::size_t item, std::size_t /*worker*/) {
    while (item == 0 && done < 75) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, 100);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  const auto pool = must(ThreadPool::create(3));
  const auto body = [](std::size_t item, std::size_t /*worker*/) {
    if (item == 7) throw std::bad_alloc();
  };
  EXPECT_THROW(pool->for_each(9, body), std::bad_alloc);
  EXPECT_NO_THROW(pool->for_each(7, body));
  EXPECT_TRUE(fails_with(ThreadPool::create(257), ErrorKind::kInvalidArgument, "256"));
}

TEST(ThreadPool, LeavesSignalsToTheApp) {
  const auto pool = must(ThreadPool::create(2));
  std::array<int, 2> blocked{};
  std::atomic<int> arrived = 0;
  pool->for_each(2, [&](std::size_t /*item*/, std::size_t worker) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    blocked[worker] = sigismember(&mask, SIGINT);
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_EQ(blocked, (std::array{0, 1}));
}

TEST(CgroupQuota, IsTheTightestOfAVersion2Hierarchy) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 2U);
}

TEST(CgroupQuota, IsFoundAtTheRootOfAVersion1Container) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 1U);
}

#ifdef __linux__
TEST(DefaultThreads, KeepToTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(default_thread_count(), 1U);
  }).join();
}
#endif

}  // namespace
}  // namespace sedum
