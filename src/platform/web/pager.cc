// WebAssembly cannot map files, so the resident weights are a copy. It is read when a step begins,
// and gives its end back to the heap as conversations grow. The gathered rows count among the
// weights here, since reading one takes a round trip to the host. Experts are always
// copied one by one, into their cache.
#include "platform/pager.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>

#include "platform/thread.h"

// Emscripten's allocator has this, and its headers do not. It gives null if the block would move.
extern "C" void* realloc_in_place(void* block, std::size_t size);

namespace sedum {

Pager::Pager(const Mapping& file, Bytes streamed, Bytes experts)
    : file_(file), streamed_(streamed), experts_(experts) {
  const std::uint8_t* end = experts.empty() ? file.data() + file.bytes().size() : experts.data();
  if (!streamed.empty() && end > streamed.data())
    streamed_ = {streamed.data(), static_cast<std::size_t>(end - streamed.data())};
  keep_at_most(size());
}

Pager::~Pager() { std::free(copy_); }

void Pager::keep_at_most(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  // With room for all the experts, that is so however their copies are padded.
  expert_cache_.keep_at_most(bytes >= size() ? SIZE_MAX
                                             : bytes - std::min(bytes, streamed_.size()));
  allowed_ = whole_strides_within(bytes);
  if (!is_in_step_) shrink_to(allowed_);
}

void Pager::release_all() {
  const std::lock_guard lock(mutex_);
  expert_cache_.clear();
  if (!is_in_step_) shrink_to(0);
}

void Pager::shrink_to(std::size_t bytes) {
  if (resident_ <= bytes) return;
  resident_ = bytes;
  if (bytes > 0) return void(realloc_in_place(copy_, bytes));
  std::free(std::exchange(copy_, nullptr));
  place_ = nullptr;
}

// What cannot be allocated or read stays in the file, where a fetch will find any fault.
void Pager::begin_step() {
  constexpr std::size_t kAlignment = 128;
  constexpr std::size_t kPieceBytes = 4 * kStride;
  std::unique_lock lock(mutex_);
  is_in_step_ = true;
  std::size_t wanted = allowed_;
  lock.unlock();
  if (wanted <= resident_) return;

  if (copy_ != nullptr && realloc_in_place(copy_, wanted) == nullptr) {
    // Moving may leave a hole that the module keeps for good, so it must gain much, or everything.
    if (wanted < streamed_.size() && wanted / 2 < resident_) return;
    shrink_to(0);
  }
  while (copy_ == nullptr && wanted > 0) {
    copy_ = static_cast<std::uint8_t*>(memalign(kAlignment, wanted));
    if (copy_ == nullptr) wanted = whole_strides_within(wanted / 2);
  }
  place_ = copy_;
  for (std::size_t done = resident_; done < wanted; resident_ = done) {
    const Bytes piece = streamed_.subspan(done, std::min(kPieceBytes, wanted - done));
    if (!file_.read(piece, copy_ + done)) return;
    done += piece.size();
    let_others_run();
  }
}

void Pager::settle() {
  const std::lock_guard lock(mutex_);
  is_in_step_ = false;
  shrink_to(allowed_);
}

std::size_t Pager::kept_bytes() const {
  return std::max<std::size_t>(allowed_, resident_) +
         std::min(expert_cache_.limit(), experts_.size());
}

void Pager::read_ahead_of(Bytes /*part*/) const {}

}  // namespace sedum
