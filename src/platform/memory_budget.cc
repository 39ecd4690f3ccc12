#include "platform/memory_budget.h"

#include <algorithm>
#include <limits>

#include "platform/memory_use.h"

namespace sedum {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMebibyte = 1 << 20;
// Sums of reservations, which have 64 bits everywhere, must not overflow. And nothing can have half
// of the address space, so that an estimate which was capped there is refused.
constexpr std::uint64_t kMostBytes = std::min<std::uint64_t>(UINT64_MAX / 4, SIZE_MAX / 2 - 1);
// Models that take turns within this time share the room, where they would else keep evicting each
// other.
constexpr auto kIdleAfter = std::chrono::seconds(1);

}  // namespace

MemoryBudget& MemoryBudget::shared() {
  // Never destroyed, since a model may be released while the process exits.
  static MemoryBudget& instance = *new MemoryBudget;
  return instance;
}

std::size_t MemoryBudget::fixed_bytes() const {
  std::size_t bytes = kAllowance;
  for (const Client* client : clients_) bytes += client->needs_.fixed_bytes;
  return bytes;
}

std::uint64_t MemoryBudget::needed_bytes() const {
  std::uint64_t bytes = std::max<std::uint64_t>(reserved_, kSmallReservations) -
                        kSmallReservations + fixed_bytes() + Mapping::committed_bytes();
  for (const Client* client : clients_) bytes += client->held_;
  return bytes;
}

std::size_t MemoryBudget::accelerator_bytes() const {
  std::size_t bytes = 0;
  for (const Client* client : clients_) bytes += client->needs_.accelerator_bytes();
  return bytes;
}

// What can be computed again goes first, then drafters, and then accelerators, the longest idle
// first.
Status MemoryBudget::fit(std::size_t ceiling, std::uint64_t more, Need need) {
  const auto least = [&](bool keeps_accelerators) {
    const std::uint64_t all = needed_bytes() + more;
    return all - std::min<std::uint64_t>(all, keeps_accelerators ? 0 : accelerator_bytes());
  };
  const auto fits = [&] { return ceiling == 0 || least(need != Need::kLater) <= ceiling; };
  const auto refusal = [&](std::uint64_t bytes) {
    const std::uint64_t needed = round_up_64(bytes, kMebibyte);
    Error error = fail(ErrorKind::kOutOfMemory,
                       "a memory ceiling of {} MiB is too low; the least that would do is {} MiB",
                       ceiling / kMebibyte, needed / kMebibyte);
    error.needed_ceiling = needed;
    return error;
  };
  for (auto client = clients_.rbegin(); client != clients_.rend() && !fits(); ++client) {
    (*client)->needs_.shed();
  }
  for (auto client = clients_.rbegin(); client != clients_.rend() && !fits(); ++client) {
    (*client)->needs_.stop_drafting();
  }
  if (fits()) return {};
  if (const std::uint64_t bytes = least(need == Need::kIfFree); bytes > ceiling)
    return refusal(bytes);

  std::uint64_t bytes = least(true);
  for (auto client = clients_.rbegin(); client != clients_.rend() && bytes > ceiling; ++client) {
    const std::uint64_t held = (*client)->needs_.accelerator_bytes();
    if (held > 0) (*client)->needs_.leave_accelerator(refusal(bytes));
    bytes -= std::min(bytes, held);
  }
  return {};
}

// The clients are in order of their last use, the latest first.
void MemoryBudget::share_out() {
  for (Client* client : clients_) client->needs_.pager.set_bounded(ceiling_ != 0);
  std::size_t spare = ceiling_ == 0
                          ? std::numeric_limits<std::size_t>::max()
                          : ceiling_ - std::min(ceiling(), saturated_size(needed_bytes()));
  const Clock::time_point recently = Clock::now() - kIdleAfter;
  const auto is_active = [&](const Client* client) { return client->last_used_ > recently; };
  double wanted = 0;
  for (const Client* client : clients_)
    wanted += is_active(client) ? client->needs_.pager.size() : 0;
  const double share = std::min(1.0, static_cast<double>(spare) / std::max(wanted, 1.0));
  for (Client* client : clients_) {
    Pager& pager = client->needs_.pager;
    const auto own = static_cast<std::size_t>(static_cast<double>(pager.size()) * share);
    pager.keep_at_most(is_active(client) ? own : spare);
    spare -= std::min(spare, pager.kept_bytes());
  }
}

Status MemoryBudget::set_ceiling(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!clients_.empty()) SEDUM_TRY(fit(bytes, 0, Need::kNow));
  if (bytes != 0) keep_large_blocks_out_of_the_heap();
  ceiling_ = bytes;
  share_out();
  return {};
}

Status MemoryBudget::take(std::uint64_t bytes, Need need) {
  if (bytes > kMostBytes && kIsWeb)
    return fail(ErrorKind::kOutOfMemory,
                "this needs 2 GiB or more at once, which is too much for WebAssembly");
  if (bytes > kMostBytes) return fail(ErrorKind::kOutOfMemory, "no device has {} bytes", bytes);
  const std::lock_guard lock(mutex_);
  SEDUM_TRY(fit(ceiling_, bytes, need));
  reserved_ += bytes;
  share_out();
  return {};
}

Status MemoryBudget::reserve(std::size_t bytes) {
  // Tokenizing one short text reserves, so the common cases take no lock.
  for (std::uint64_t held = reserved_;
       bytes <= kMostBytes && (ceiling_ == 0 || held + bytes <= kSmallReservations);) {
    if (reserved_.compare_exchange_weak(held, held + bytes)) return {};
  }
  return take(bytes, Need::kNow);
}

// It takes no lock, since shedding releases reservations while the lock is held.
void MemoryBudget::give_back(std::size_t bytes) {
  if (ceiling_ != 0 && bytes >= kMebibyte) return_freed_memory();
  reserved_ -= bytes;
}

Status MemoryBudget::make_room(std::uint64_t bytes) {
  SEDUM_TRY(take(bytes, Need::kNow));
  give_back(saturated_size(bytes));
  return {};
}

Status MemoryBudget::check(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  return fit(ceiling_, bytes, Need::kLater);
}

std::size_t MemoryBudget::committed_bytes() const {
  const std::lock_guard lock(mutex_);
  return saturated_size(needed_bytes());
}

bool MemoryBudget::has_spare(std::uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return ceiling_ == 0 || needed_bytes() + bytes <= ceiling_;
}

std::optional<std::size_t> MemoryBudget::room_for_state() const {
  const std::lock_guard lock(mutex_);
  if (ceiling_ == 0) return std::nullopt;
  return ceiling_ - std::min(ceiling(), fixed_bytes());
}

void MemoryBudget::trim() {
  const std::lock_guard lock(mutex_);
  for (Client* client : clients_) {
    client->needs_.shed();
    client->needs_.stop_drafting();
    client->needs_.pager.release_all();
  }
}

MemoryBudget::Client::Client(Needs needs) : needs_(std::move(needs)) {
  const std::lock_guard lock(shared().mutex_);
  shared().clients_.push_back(this);
  shared().share_out();
}

MemoryBudget::Client::~Client() {
  const std::lock_guard lock(shared().mutex_);
  shared().clients_.remove(this);
}

Status MemoryBudget::Client::enter(std::size_t bytes) {
  MemoryBudget& all = shared();
  const std::lock_guard lock(all.mutex_);
  SEDUM_TRY(all.fit(all.ceiling_, bytes, Need::kNow));
  held_ += bytes;
  last_used_ = Clock::now();
  all.clients_.splice(all.clients_.begin(), all.clients_, std::ranges::find(all.clients_, this));
  all.share_out();
  return {};
}

void MemoryBudget::Client::leave() {
  const std::lock_guard lock(shared().mutex_);
  held_ = 0;
  last_used_ = Clock::now();
  shared().clients_.splice(shared().clients_.begin(), shared().clients_,
                           std::ranges::find(shared().clients_, this));
  needs_.pager.settle();
}

}  // namespace sedum
