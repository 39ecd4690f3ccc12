#include "server/feedback.h"

#include "server/request_body.h"

namespace sedum::server {
namespace {

const Router& router_of(const Options& options) {
  if (options.router) return *options.router;
  throw ApiError(400, "this server judges no answers; start it with --confidence or --cloud-url",
                 "no_router");
}

}  // namespace

Json report_answer(const Options& options, Json body) {
  const Router& router = router_of(options);
  const std::string id = take_text(body, "id");
  if (id.empty()) throw ApiError::must_be("id", "the `id` in a reply's `route`");
  if (!body["right"].is_boolean()) throw ApiError::must_be("right", "true or false");
  try {
    router.report(id, body["right"]);
  } catch (const Exception& error) {
    if (error.kind() != SEDUM_ERROR_NOT_FOUND) throw;
    throw ApiError(404, error.what(), "reply_not_found", "id");
  }
  return {{"id", id}, {"right", body["right"]}};
}

Json refit_router(Resources& resources, Json body) {
  const Router& router = router_of(resources.options);
  const auto opened = resources.open_model(take_text(body, "model"), {.takes_messages = true});
  if (opened->router_setup) opened->router_setup->finish([] { return false; });
  return Json::parse(router.refit(opened->model));
}

}  // namespace sedum::server
