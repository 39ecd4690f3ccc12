#include "server/router_setup.h"

#include "server/api_error.h"

namespace sedum::server {

RouterSetup::RouterSetup(const Options& options, Model model)
    : options_(options), model_(std::move(model)) {
  // Under a ceiling it could take a request's room, so it is left to the first that needs it. That
  // request is also the one to be told of a failure.
  if (options.memory_ceiling == 0)
    started_ =
        std::async(std::launch::async, [this] { finish([this] { return is_closing_.load(); }); });
}

void RouterSetup::finish(const std::function<bool()>& is_abandoned) {
  if (is_done_ || !options_.router) return;
  try {
    options_.router->prepare_with(model_, {.calibration = options_.calibration_path,
                                           .progress = [&](const auto&) { return !is_abandoned(); },
                                           .fits_in_background = options_.fits_in_background});
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_CANCELLED || error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) throw;
    // No request is at fault.
    throw ApiError(500, error.what());
  }
  is_done_ = true;
}

}  // namespace sedum::server
