// /v1/realtime: live transcription over a WebSocket, in the shape of OpenAI's.
//
// The connection's thread reads the client's events and pushes their sound, and a second one pulls
// the text. It holds a slot only while its model is opened, since it may go on for hours and would
// keep every other request waiting.
#pragma once

#include <httplib.h>

#include "server/resources.h"

namespace sedum::server {

inline constexpr const char* kRealtimePath = "/v1/realtime";

// Before the upgrade. It throws if as many are open as may be.
void check_room_to_listen(const Resources& resources);
void serve_realtime(Resources& resources, const httplib::Request& request,
                    httplib::ws::WebSocket& socket);

}  // namespace sedum::server
