// The web page, which is built into the binary.
#pragma once

#include <httplib.h>

namespace sedum::server {

// False if the page has no file at this path.
bool serve_page(std::string_view path, httplib::Response& response);

}  // namespace sedum::server
