// The app's transport, as the library's own.
#pragma once

#include "http/transport.h"
#include "sedum/sedum.h"

namespace sedum::capi {

// Empty if there is none.
Transport read_transport(sedum_transport transport, void* context);

}  // namespace sedum::capi
