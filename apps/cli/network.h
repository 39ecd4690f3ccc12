// The command's way to the network, and to a cloud over it.
#pragma once

#include <optional>

#include "commands.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {

// WinHTTP, or elsewhere the system's libcurl, loaded by the first request. Each keeps its
// connections between requests.
Transport system_transport();
// The same, counted against the memory ceiling.
Transport network_transport();

// Counts the transport against the memory ceiling from now on, if a request could go to this cloud,
// and gives its size. While no ceiling is set it cannot be refused, and the ceiling that any later
// refusal names then has room for it.
std::size_t reserve_for_cloud(const CloudChoice& choice);

// None unless there is a URL, or confidences are wanted. The key comes from the environment, where
// other users cannot list it.
std::optional<Router> make_router(const CloudChoice& choice);

// With a progress bar, if the provisional probe has yet to be fitted.
void prepare_router(const Router& router, const Model& model, const CloudChoice& choice);

}  // namespace sedum::cli
