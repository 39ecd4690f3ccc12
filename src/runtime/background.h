// Long work that nobody waits for, which runs only while the process has no other use for a model.
//
// A low thread priority was rejected. It would not free the model's lock or the memory's bandwidth,
// and a reply would then wait for a thread that the system had put last.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/result.h"

namespace sedum {

class BackgroundTask {
 public:
  // `work` must not throw, and must soon return once the task is stopping.
  static Result<std::shared_ptr<BackgroundTask>> start(std::function<void(BackgroundTask&)> work);

  // Waits for the work to return.
  void stop();
  bool is_over() const { return is_over_; }

  // For the work itself: whether it may go on just now.
  bool may_run() const;
  // Sleeps for at least this long, and until it may. False if it is stopping. The work frees what
  // memory it can before it calls this.
  bool wait_for_turn(std::chrono::seconds least = {});

  // Every step calls this. It counts unless the thread works for a task.
  static void note_activity();
  // The same, and waits until every task sleeps. It is for what may need their memory.
  static void make_way();
  // Every task soon sleeps, and for some minutes.
  static void note_low_memory();
  // For the threads that a task starts.
  static bool is_current_thread();
  static void set_current_thread(bool is_background);

 private:
  BackgroundTask();
  void set_awake(bool is_awake);

  unsigned forks_;  // When it was made. In a forked child it has no thread.
  bool is_awake_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_over_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

// Stops its tasks when it is destroyed, so that they can use what it is a member of.
class BackgroundTasks {
 public:
  BackgroundTasks() = default;
  BackgroundTasks(const BackgroundTasks&) = delete;
  BackgroundTasks& operator=(const BackgroundTasks&) = delete;
  ~BackgroundTasks();

  void add(std::shared_ptr<BackgroundTask> task);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<BackgroundTask>> tasks_;
};

}  // namespace sedum
