#include "runtime/turns.h"

#include <thread>

#include "support/testing.h"

namespace sedum {
namespace {

TEST(Turns, AreHeldByOneThreadAtATime) {
  Turns turns;
  int count = 0;
  const auto add = [&] {
    for (int round = 0; round < 200; ++round) {
      const Turns::Turn turn(turns, nullptr);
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

TEST(Turns, AreNotWaitedForAfterCancelling) {
  Turns turns;
  std::atomic<bool> cancelled = false;
  const Turns::Turn held(turns, &cancelled);
  std::thread waiter([&] { EXPECT_FALSE(Turns::Turn(turns, &cancelled).granted()); });
  cancelled = true;
  waiter.join();
  EXPECT_TRUE(held.granted());
}

}  // namespace
}  // namespace sedum
