// Joins the decoding steps that different threads ask for, so that they share a pass over the
// weights. There is no thread of its own: the first to arrive leads, and runs the steps of all.
//
// A batch can also carry a few rows of one prompt. Whole steps of a prompt would leave a running
// reply one token for each, which is a twentieth of its speed. The rows are as many as keep a batch
// to less than three times a plain one's time, as measured.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "backends/backend.h"
#include "kernels/table.h"
#include "runtime/fair_lock.h"

namespace sedum {

class Batcher {
 public:
  static constexpr std::size_t kMaxRows = 24;  // Of the decoding steps.
  static constexpr std::size_t kMaxPromptRows = 96;

  static bool decodes(const Step& step) {
    return !step.encodes() && step.input.tokens.size() <= kMaxGemvRows && step.output.rows > 0;
  }
  static bool can_carry(const Step& step) {
    return !step.encodes() && step.input.tokens.size() <= kMaxPromptRows && step.output.rows <= 1;
  }

  // `run` is called with the lock held, and does not throw.
  Batcher(FairLock& fair_lock, const Pause& pause, std::function<Status(std::span<const Step>)> run)
      : fair_lock_(fair_lock), pause_(pause), run_(std::move(run)) {}

  Status run(const Step& step);
  // How many wait for a batch, or lead one.
  std::size_t callers() const {
    const std::lock_guard lock(mutex_);
    return waiting_.size() + (led_ ? 1 : 0);
  }
  // Nothing unless steps are being decoded.
  std::optional<std::size_t> prompt_rows() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    const Step& step;
    bool taken = false;
    std::optional<Status> result;
  };

  using Members = std::array<Member*, kMaxRows + 1>;

  Status lead(Member& leader, std::unique_lock<std::mutex>& lock);
  std::size_t gather(Member& leader, Members& members);
  void record_batch(std::span<const Step> steps, Clock::duration took);

  FairLock& fair_lock_;
  const Pause& pause_;
  std::function<Status(std::span<const Step>)> run_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable arrived_;
  std::list<Member*> waiting_;
  bool led_ = false;
  std::size_t expected_ = 1;  // How many were decoding when the last batch ended.
  Clock::duration patience_{};
  std::size_t decoding_ = 0;  // Steps that are waiting or running.
  Clock::time_point last_decoded_;
  double plain_seconds_ = 0;  // Of a batch with no prompt. Zero until one has run.
  double prompt_rows_ = 16;
};

}  // namespace sedum
