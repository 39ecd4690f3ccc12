// From the command line to a router.
#pragma once

#include <optional>

#include "commands.h"

namespace sedum::cli {

// None without a URL. The key comes from the environment, where other users cannot list it.
std::optional<Router> make_router(const CloudChoice& choice);

// With a progress bar, if the default probe has yet to be fitted.
void prepare_router(const Router& router, const Model& model, const CloudChoice& choice);

}  // namespace sedum::cli
