// The memory ceiling, in the C ABI.
#include "capi/support.h"
#include "platform/memory_budget.h"
#include "platform/reservation.h"
#include "runtime/background.h"

using namespace sedum;
using namespace sedum::capi;

struct sedum_reservation {
  Reservation room;
};

sedum_error* sedum_memory_set_ceiling(uint64_t bytes) {
  return guarded([&] {
    BackgroundTask::make_way();
    return MemoryBudget::shared().set_ceiling(saturated_size(bytes));
  });
}

void sedum_memory_trim() {
  sedum_error_release(guarded([] {
    BackgroundTask::note_low_memory();
    MemoryBudget::shared().trim();
    return Status();
  }));
}

sedum_error* sedum_memory_reserve(size_t bytes, sedum_reservation** reservation) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(reservation, "reservation"));
    SEDUM_ASSIGN(Reservation room, Reservation::of(bytes));
    *reservation = new sedum_reservation{std::move(room)};
    return {};
  });
}

sedum_error* sedum_reservation_resize(sedum_reservation* reservation, size_t bytes) {
  return guarded([&]() -> Status {
    SEDUM_TRY(require(reservation, "reservation"));
    reservation->room.shrink_to(bytes);
    return reservation->room.grow_to(bytes);
  });
}

void sedum_reservation_release(sedum_reservation* reservation) { delete reservation; }
