#include "runtime/fair_lock.h"

#include <thread>

#include "support/testing.h"

namespace sedum {
namespace {

TEST(FairLock, AreHeldByOneThreadAtATime) {
  FairLock fair_lock;
  int count = 0;
  const auto add = [&] {
    for (int round = 0; round < 200; ++round) {
      const FairLock::Guard turn(fair_lock, nullptr);
      const int before = count;
      std::this_thread::yield();
      count = before + 1;
    }
  };
  std::thread other(add);
  add();
  other.join();
  EXPECT_EQ(count, 400);
}

TEST(FairLock, AreNotWaitedForAfterCancelling) {
  FairLock fair_lock;
  std::atomic<bool> cancelled = false;
  const FairLock::Guard held(fair_lock, &cancelled);
  std::thread waiter([&] { EXPECT_FALSE(FairLock::Guard(fair_lock, &cancelled).granted()); });
  cancelled = true;
  waiter.join();
  EXPECT_TRUE(held.granted());
}

}  // namespace
}  // namespace sedum
