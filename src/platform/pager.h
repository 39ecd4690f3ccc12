// Decides how a model's weights are reached. A fixed start of them is used where it is mapped, and
// the rest is copied from the file in slices that fit a core's cache.
//
// Mapping and unmapping each slice would save the copy. But a fault can map megabytes around it, so
// the memory could not be bounded, and each unmapping interrupts every thread.
#pragma once

#include <atomic>

#include "platform/mapping.h"

namespace sedum {

class Pager {
 public:
  // `streamed` is the part of `file` that every step reads, in order. All of it starts resident.
  Pager(const Mapping& file, Bytes streamed)
      : file_(file), streamed_(streamed), resident_(streamed.size()) {}

  std::size_t size() const { return streamed_.size(); }
  Bytes resident() const { return streamed_.first(resident_.load(std::memory_order_relaxed)); }
  bool is_resident(Bytes part) const;

  // These three are safe during a step. One that was reading what is now left out brings it back,
  // so settle() must follow each step.
  void keep_at_most(std::size_t bytes);
  void release_all() const { file_.release(file_.bytes()); }
  void settle();

  // The bytes of any part of the file: where they are, or in `scratch`.
  const std::uint8_t* fetch(Bytes part, std::uint8_t* scratch);
  // Whether a fetch has failed since the last call. It gave arbitrary bytes.
  bool take_failure() { return failed_.load(std::memory_order_relaxed) && failed_.exchange(false); }

 private:
  void read_ahead_of(Bytes part) const;

  const Mapping& file_;
  Bytes streamed_;
  std::atomic<std::size_t> resident_;
  std::atomic<bool> shrunk_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace sedum
