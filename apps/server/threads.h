// The server's own threads: one for each connection, and one that watches each running request.
#pragma once

#include <httplib.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <system_error>

#include "server/resources.h"

namespace sedum::server {

// A thread for each connection. In a pool, long replies would keep even a 429 waiting.
//
// At the limit, or when the system allows no more threads, the server stops accepting until one
// ends. New connections then wait in the kernel's backlog, and none is dropped.
class ConnectionThreads : public httplib::TaskQueue {
 public:
  // `is_crowded` is set while a connection waits for a thread.
  ConnectionThreads(const Options& options, std::atomic<bool>& is_crowded)
      : options_(options), is_crowded_(is_crowded) {}

  bool enqueue(std::function<void()> serve) override;
  void shutdown() override { running_.clear(); }

 private:
  bool try_to_start(const std::function<void()>& serve);

  const Options& options_;
  std::atomic<bool>& is_crowded_;
  std::size_t most_started_ = 1;
  Clock::time_point next_check_;
  std::list<std::future<void>> running_;
};

// Calls `check` now and then, on a thread of its own, since a long prompt gives no event to act on.
class Watchdog {
 public:
  explicit Watchdog(const std::function<void()>& check) {
    try {
      thread_ = std::async(std::launch::async, [check, over = over_.get_future()] {
        constexpr std::chrono::milliseconds kPeriod(20);
        while (over.wait_for(kPeriod) == std::future_status::timeout) check();
      });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // With no thread to spare, it is better to answer unwatched than not to answer.
    }
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { over_.set_value(); }

 private:
  std::promise<void> over_;
  std::future<void> thread_;  // Destroying it waits for the thread.
};

}  // namespace sedum::server
