// Events as the C ABI gives them: a kind, and either text or JSON. docs/reference/api.md lists the
// keys.
#pragma once

#include <string>

#include "runtime/event.h"
#include "sedum/sedum.h"

namespace sedum::capi {

struct WrittenEvent {
  sedum_event_kind kind;
  std::string data;
};

WrittenEvent write_event(Event event);

}  // namespace sedum::capi
