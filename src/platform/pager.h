// Decides how a model's weights are reached. A fixed start of them is resident, and the rest is
// copied from the file in slices that fit a core's cache. Experts get what room is left after
// all the weights that every token needs, and keep in it those that are most in use.
//
// Mapping and unmapping each slice would save the copy. But a fault can map megabytes around it, so
// the memory could not be bounded, and each unmapping interrupts every thread.
#pragma once

#include <atomic>
#include <mutex>

#include "platform/expert_cache.h"
#include "platform/mapping.h"

namespace sedum {

class Pager {
 public:
  // `streamed` is the part of `file` that every step reads, in order, and `experts` is the part of
  // which each reads a little. All of both may be resident.
  Pager(const Mapping& file, Bytes streamed, Bytes experts = {});
#ifdef __EMSCRIPTEN__
  ~Pager();
#endif

  std::size_t size() const { return streamed_.size() + experts_.size(); }
  // What it holds, or will when a step has read it.
  std::size_t kept_bytes() const;

  // These two are safe during a step, though what that is reading may stay until it ends.
  void keep_at_most(std::size_t bytes);
  void release_all();
  // Says whether memory has a ceiling. It is safe during a step too.
  void set_bounded(bool is_bounded) {
    if (kAreReadsSlow && !is_bounded_.exchange(is_bounded) && is_bounded) release_all();
  }
  // These two surround each step.
  void begin_step();
  void settle();

  // The rest are for a step.
  Bytes resident() const { return {place_, resident_.load(std::memory_order_relaxed)}; }

  // If not, they are to be looked for in the cache, and else fetched.
  bool has_experts_in_place() const { return are_experts_mapped_.load(std::memory_order_relaxed); }
  ExpertCache& expert_cache() { return expert_cache_; }
  const ExpertCache& expert_cache() const { return expert_cache_; }

  // Where a part of the file can be read, or null if it is not resident.
  const std::uint8_t* in_place(Bytes part) const {
    if (lies_in(part, streamed_.first(resident().size())))
      return place_ + (part.data() - streamed_.data());
    return has_experts_in_place() && lies_in(part, experts_) ? part.data() : nullptr;
  }

  // The bytes of any part of the file: where they are, or in `scratch`.
  const std::uint8_t* fetch(Bytes part, std::uint8_t* scratch) {
    if (const std::uint8_t* found = in_place(part)) return found;
    if (kAreReadsSlow && !is_bounded_.load(std::memory_order_relaxed)) return part.data();
    if (lies_in(part, streamed_)) read_ahead_of(part);
    return read(part, scratch);
  }

  // Copies a part of the file, even one that is resident. It returns `out`.
  const std::uint8_t* read(Bytes part, std::uint8_t* out) {
    if (!file_.read(part, out)) failed_ = true;
    return out;
  }

  // Has storage start on a part that will soon be read, and does not wait for it.
  void read_ahead(Bytes part) const { file_.read_ahead(part); }

  // Whether a fetch has failed since the last call. It gave arbitrary bytes.
  bool take_failure() {
    if (!failed_.load(std::memory_order_relaxed) || !failed_.exchange(false)) return false;
    expert_cache_.clear();
    return true;
  }

 private:
  static constexpr std::size_t kStride = 2 << 20;  // A huge page.
  // Each token takes dozens of scattered rows from tables that are otherwise never touched. Reading
  // them keeps the tables out of memory, but on Windows a read costs too much to do that unasked.
#ifdef _WIN32
  static constexpr bool kAreReadsSlow = true;
#else
  static constexpr bool kAreReadsSlow = false;
#endif

  std::size_t whole_strides_within(std::size_t bytes) const {
    return bytes >= streamed_.size() ? streamed_.size() : bytes / kStride * kStride;
  }
  void read_ahead_of(Bytes part) const;

  const Mapping& file_;
  Bytes streamed_;
  Bytes experts_;
  ExpertCache expert_cache_;
  std::atomic<bool> are_experts_mapped_ = false;
  const std::uint8_t* place_ = nullptr;  // Of the resident part.
  std::atomic<std::size_t> resident_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_bounded_ = true;
#ifdef __EMSCRIPTEN__
  void shrink_to(std::size_t bytes);

  std::mutex mutex_;
  std::atomic<std::size_t> allowed_;
  std::uint8_t* copy_ = nullptr;
  bool is_in_step_ = false;
#else
  void release_what_is_left_out() const;

  std::atomic<bool> shrunk_ = false;
#endif
};

}  // namespace sedum
