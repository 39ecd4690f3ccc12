// Keeps everything that Sedum holds under the one memory ceiling that the app has set.
//
// Memory is given out by priority. Reservations and KV caches come first, since they cannot be had
// back. Then come snapshots, drafters and accelerators, which are dropped to make room. Whatever is
// left keeps weights resident, those of the models in use first, and the rest are read from their
// files at each step. So a low ceiling costs speed long before it refuses anything. Leaving this to
// the system's pager was rejected: a phone kills an app that grows, and tells it nothing first.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "base/build.h"
#include "base/result.h"
#include "platform/pager.h"

namespace sedum {

class MemoryBudget {
 public:
  // For the library's code, stacks and small allocations, and the pages that faults map unasked.
  // In WebAssembly, stacks count whole, and so do the heap's holes.
  static constexpr std::size_t kAllowance = (kIsWeb ? 32 : 12) << 20;
  // The allowance includes this much of reservations, so an ordinary request needs no higher a
  // ceiling than its model and its KV cache do.
  static constexpr std::size_t kSmallReservations = 1 << 20;

  // An open model's share, which lasts as long as this does.
  class Client {
   public:
    struct Needs {
      Pager& pager;
      std::size_t fixed_bytes;              // With no weight resident, and no conversation.
      std::function<void()> shed;           // Frees what can be computed again. It must not wait.
      std::function<void()> stop_drafting;  // The same for what only makes replies faster.
      // What its accelerator holds, and how to give that up. A step that is running ends first.
      std::function<std::size_t()> accelerator_bytes;
      std::function<void(const Error& cause)> leave_accelerator;
    };
    explicit Client(Needs needs);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client();

    // Makes and holds room for `bytes` more, and marks the model as in use, until leave().
    Status enter(std::size_t bytes);
    void leave();

   private:
    friend class MemoryBudget;
    Needs needs_;
    std::size_t held_ = 0;
    std::chrono::steady_clock::time_point last_used_;
  };

  static MemoryBudget& shared();

  // Zero means none.
  Status set_ceiling(std::size_t bytes);
  std::size_t ceiling() const { return ceiling_; }
  // Refuses as a reservation of `bytes` would be, but holds nothing. Work that has several stages
  // checks its largest first, so that the least ceiling in its refusal serves for all of them.
  Status check(std::uint64_t bytes);
  // Drops what it must so that `bytes` would fit now, but holds nothing.
  Status make_room(std::uint64_t bytes);
  // All that is counted now, but for weights that could be left in their files.
  std::size_t committed_bytes() const;
  bool has_spare(std::uint64_t bytes) const;
  // What conversations could take between them, if there is a ceiling.
  std::optional<std::size_t> room_for_state() const;
  // Frees all that can be had back later, which is everything but the conversations.
  void trim();

 private:
  friend class Reservation;
  // Only the last makes accelerators give way, and the second counts on their doing so later.
  enum class Need { kIfFree, kLater, kNow };

  Status take(std::uint64_t bytes, Need need);
  Status reserve(std::size_t bytes);
  void give_back(std::size_t bytes);
  std::size_t fixed_bytes() const;
  std::uint64_t needed_bytes() const;
  std::size_t accelerator_bytes() const;
  Status fit(std::size_t ceiling, std::uint64_t more, Need need);
  void share_out();

  mutable std::mutex mutex_;
  std::atomic<std::size_t> ceiling_ = 0;
  std::atomic<std::uint64_t> reserved_ = 0;
  std::list<Client*> clients_;
};

}  // namespace sedum
