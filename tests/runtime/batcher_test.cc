#include "runtime/batcher.h"

#include <thread>

#include "support/testing.h"

namespace sedum {
namespace {

// Its steps all arrive while the lock is held, so that the first batch can choose among them.
TEST(Batcher, CarriesOnePromptFirstWithEveryReplyThatWaits) {
  FairLock lock;
  const Pause pause;
  std::vector<std::vector<std::size_t>> batches;
  Batcher batcher(lock, pause, [&](std::span<const Step> steps) {
    batches.emplace_back();
    for (const Step& step : steps) batches.back().push_back(step.input.tokens.size());
    return Status();
  });
  EXPECT_FALSE(batcher.prompt_rows());

  const Graph decoder{};
  const std::vector<Token> tokens(40);
  std::vector<std::thread> callers;
  {
    const FairLock::Guard held(lock, nullptr);
    for (const std::size_t rows : {1, 40, 30, 2}) {
      const Step step{.graph = &decoder,
                      .input = {.tokens = std::span(tokens).first(rows)},
                      .output = {.rows = rows > kMaxGemvRows ? 0U : 1U}};
      callers.emplace_back([&batcher, step] { must(batcher.run(step)); });
      while (batcher.callers() < callers.size()) std::this_thread::yield();
    }
    EXPECT_LE(batcher.prompt_rows().value_or(SIZE_MAX), Batcher::kMaxPromptRows);
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(batches, (std::vector<std::vector<std::size_t>>{{40, 1, 2}, {30}}));
}

}  // namespace
}  // namespace sedum
