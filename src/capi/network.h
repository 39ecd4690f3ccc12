// Wraps the app's C transport callback as a Transport.
#pragma once

#include "http/transport.h"
#include "sedum/sedum.h"

namespace sedum::capi {

// Gives an empty function for a null callback.
Transport read_transport(sedum_transport transport, void* context);

}  // namespace sedum::capi
