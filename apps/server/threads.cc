#include "server/threads.h"

#include <algorithm>
#include <chrono>
#include <vector>

namespace sedum::server {
namespace {

// No call says how many more threads a process may have, so this starts them to see. It throws if
// it cannot.
void check_threads_can_start(std::size_t count) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  std::promise<void> over;  // Destroying it wakes the threads, before they are waited for.
  const std::shared_future<void> is_over = over.get_future();
  while (threads.size() < count)
    threads.push_back(std::async(std::launch::async, [is_over] { is_over.wait(); }));
}

}  // namespace

bool ConnectionThreads::try_to_start(const std::function<void()>& serve) {
  const std::size_t count = running_.size() + 1;
  if (count > most_connections(options_, options_.memory_ceiling)) return false;
  if (count > most_started_ && Clock::now() < next_check_) return false;
  try {
    // Each running request needs a thread to watch its client, and another to call a cloud.
    // Connections that only wait must not take those.
    if (count > most_started_) {
      check_threads_can_start(1 + std::min(count, options_.parallel) * (options_.router ? 2 : 1));
    }
    running_.push_back(std::async(std::launch::async, serve));
  } catch (const std::system_error&) {
    // Checking takes the spare threads for a moment, so it must not be done often.
    next_check_ = Clock::now() + std::chrono::seconds(5);
    return false;
  }
  most_started_ = std::max(most_started_, count);
  return true;
}

bool ConnectionThreads::enqueue(std::function<void()> serve) {
  constexpr std::chrono::milliseconds kPollInterval(10);
  while (true) {
    running_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (try_to_start(serve)) break;
    is_crowded_ = true;
    if (running_.empty()) {
      serve();
      break;
    }
    running_.front().wait_for(kPollInterval);
  }
  is_crowded_ = false;
  return true;
}

}  // namespace sedum::server
