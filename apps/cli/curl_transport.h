#pragma once

#include "sedum/sedum.hpp"

namespace sedum::cli {

// The system's libcurl, loaded by the first request. It keeps its connections between requests,
// and so serves one thread.
Transport curl_transport();

}  // namespace sedum::cli
