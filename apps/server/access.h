// Who may use the server. A web page can reach a local port, by a form or by pointing its own name
// at it, so being local proves nothing.
#pragma once

#include <httplib.h>

#include "server/server.h"

namespace sedum::server {

// These throw an ApiError.
void check_host(const httplib::Request& request, const Options& options);
// Also tells the browser of an allowed origin that it may read the response.
void check_origin(const httplib::Request& request, httplib::Response& response,
                  const Options& options);
void check_key(const httplib::Request& request, const Options& options);

bool manages_models(const Options& options);

// Or the key in Anthropic's header, or among a WebSocket's protocols, since a browser can set no
// other header there. Empty if the request has none.
std::string bearer_token(const httplib::Request& request);

}  // namespace sedum::server
