#include "runtime/background.h"

#include <thread>

#include "platform/thread.h"

namespace sedum {
namespace {

using IdleClock = std::chrono::steady_clock;

// Longer than the gaps within one use: between an agent's turns, or a speaker's sentences.
constexpr auto kIdleDelay = std::chrono::seconds(5);
constexpr auto kLowMemoryDelay = std::chrono::minutes(5);

std::atomic<IdleClock::time_point> busy_until;
std::atomic<IdleClock::time_point> short_of_memory_until;
std::atomic<unsigned> awake_tasks;
std::atomic<unsigned> forks;
thread_local bool is_background_thread = false;

IdleClock::time_point next_turn() {
  return std::max(busy_until.load(), short_of_memory_until.load());
}

void leave_tasks_to_parent() {
  ++forks;
  awake_tasks = 0;
}

}  // namespace

BackgroundTask::BackgroundTask() : forks_(forks) {
  static std::once_flag once;
  std::call_once(once, [] { call_in_forked_children(leave_tasks_to_parent); });
}

Result<std::shared_ptr<BackgroundTask>> BackgroundTask::start(
    std::function<void(BackgroundTask&)> work) {
  std::shared_ptr<BackgroundTask> task(new BackgroundTask);
  note_activity();
  SEDUM_TRY(start_thread([task, work = std::move(work)]() mutable {
    is_background_thread = true;
    std::exchange(work, nullptr)(*task);
    task->set_awake(false);
    const std::lock_guard lock(task->mutex_);
    task->is_over_ = true;
    task->changed_.notify_all();
  }));
  return task;
}

void BackgroundTask::stop() {
  if (forks_ != forks) return;
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return is_over(); });
}

bool BackgroundTask::may_run() const { return !is_stopping_ && IdleClock::now() >= next_turn(); }

void BackgroundTask::set_awake(bool is_awake) {
  if (std::exchange(is_awake_, is_awake) != is_awake) is_awake ? ++awake_tasks : --awake_tasks;
}

bool BackgroundTask::wait_for_turn(std::chrono::seconds least) {
  std::unique_lock lock(mutex_);
  for (auto until = IdleClock::now() + least; !is_stopping_; until = next_turn()) {
    set_awake(false);
    changed_.wait_until(lock, until, [&] { return is_stopping_.load(); });
    // In this order, either `make_way` sees the task, or the task sees its activity.
    set_awake(true);
    if (may_run()) return true;
  }
  return false;
}

void BackgroundTask::note_activity() {
  if (!is_background_thread) busy_until = IdleClock::now() + kIdleDelay;
}

void BackgroundTask::make_way() {
  for (note_activity(); awake_tasks > 0 && !is_background_thread; note_activity())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void BackgroundTask::note_low_memory() {
  short_of_memory_until = IdleClock::now() + kLowMemoryDelay;
}

bool BackgroundTask::is_current_thread() { return is_background_thread; }
void BackgroundTask::set_current_thread(bool is_background) {
  is_background_thread = is_background;
}

BackgroundTasks::~BackgroundTasks() {
  for (const std::shared_ptr<BackgroundTask>& task : tasks_) task->stop();
}

void BackgroundTasks::add(std::shared_ptr<BackgroundTask> task) {
  const std::lock_guard lock(mutex_);
  std::erase_if(tasks_, [](const auto& each) { return each->is_over(); });
  tasks_.push_back(std::move(task));
}

}  // namespace sedum
