#include "platform/reservation.h"

#include "platform/memory_budget.h"

namespace sedum {

Result<Reservation> Reservation::of(std::size_t bytes) {
  Reservation reservation;
  SEDUM_TRY(reservation.grow_to(bytes));
  return reservation;
}

Result<Reservation> Reservation::if_free(std::size_t bytes) {
  SEDUM_TRY(MemoryBudget::shared().take(bytes, MemoryBudget::Need::kIfFree));
  Reservation reservation;
  reservation.bytes_ = bytes;
  return reservation;
}

Status Reservation::grow_to(std::size_t bytes) {
  if (bytes <= bytes_) return {};
  SEDUM_TRY(MemoryBudget::shared().reserve(bytes - bytes_));
  bytes_ = bytes;
  return {};
}

void Reservation::shrink_to(std::size_t bytes) {
  if (bytes < bytes_) MemoryBudget::shared().give_back(std::exchange(bytes_, bytes) - bytes);
}

}  // namespace sedum
