// Routers and calibration, in the C ABI.
#include <nlohmann/json.hpp>

#include "capi/handles.h"
#include "router/calibrate.h"
#include "router/calibration_files.h"
#include "router/routed_reply.h"
#include "store/settings.h"

namespace sedum::capi {
namespace {

Result<std::string> read_folder(sedum_string given) {
  SEDUM_ASSIGN(std::string folder, read_path(given, "folder"));
  return store::with_environment({.folder = std::move(folder)}).folder;
}

Result<router::Clock::duration> read_seconds(double given, double fallback, std::string_view name) {
  constexpr double kDay = 86400;
  if (given >= 0 && given <= kDay) {
    return std::chrono::duration_cast<router::Clock::duration>(
        std::chrono::duration<double>(given == 0 ? fallback : given));
  }
  return fail(ErrorKind::kInvalidArgument, "`{}` must be from 0 to {}", name, kDay);
}

Result<router::CloudSettings> read_cloud(const sedum_router_options& options) {
  SEDUM_TRY(check_flags(
      options.flags, SEDUM_ROUTER_NO_REDACTION | SEDUM_ROUTER_HAS_BUDGET | SEDUM_ROUTER_NO_CLOUD));
  if ((options.flags & SEDUM_ROUTER_NO_CLOUD) != 0) return router::CloudSettings{.is_absent = true};
  router::CloudSettings settings{.redacts = (options.flags & SEDUM_ROUTER_NO_REDACTION) == 0};
  if (options.budget_tokens != 0 || (options.flags & SEDUM_ROUTER_HAS_BUDGET) != 0)
    settings.budget = options.budget_tokens;
  SEDUM_ASSIGN(settings.url, read_text(options.url, "url"));
  SEDUM_ASSIGN(settings.model, read_text(options.model, "model"));
  SEDUM_ASSIGN(settings.speech_model, read_text(options.speech_model, "speech_model"));
  SEDUM_ASSIGN(settings.api_key, read_text(options.api_key, "api_key"));
  SEDUM_ASSIGN(settings.timeout, read_seconds(options.timeout_seconds, 20, "timeout_seconds"));
  // An app that sets a deadline means it, even for a cloud that shows that it is at work.
  constexpr double kTimeoutsInDeadline = 2.25;
  constexpr double kTimeoutsInWorkingDeadline = 15;
  const double timeout = std::chrono::duration<double>(settings.timeout).count();
  SEDUM_ASSIGN(settings.deadline, read_seconds(options.deadline_seconds,
                                               kTimeoutsInDeadline * timeout, "deadline_seconds"));
  SEDUM_ASSIGN(settings.working_deadline,
               read_seconds(options.deadline_seconds, kTimeoutsInWorkingDeadline * timeout,
                            "deadline_seconds"));
  return settings;
}

// The callbacks share their context, and the last of them to go disposes of it.
Result<router::CloudAccess> read_access(const sedum_router_options& options) {
  const std::shared_ptr<void> context(options.context, [dispose = options.dispose](void* unused) {
    if (dispose != nullptr) dispose(unused);
  });
  if ((options.flags & SEDUM_ROUTER_NO_CLOUD) != 0) return router::CloudAccess();
  if (options.transport == nullptr)
    return fail(ErrorKind::kInvalidArgument, "a router needs a transport");
  router::CloudAccess access;
  access.transport = [context, transport = read_transport(options.transport, options.context)](
                         const HttpRequest& request, HttpResponse& response) {
    transport(request, response);
  };
  if (options.consent != nullptr) {
    access.consent = [context, consent = options.consent](const std::string& question) {
      return consent(context.get(), to_c(question)) != 0;
    };
  }
  return access;
}

Result<router::CalibrateOptions> read_calibrate_options(const sedum_calibrate_options& options,
                                                        const Model& model) {
  constexpr std::size_t kDefaultMaxTokens = 384;
  SEDUM_TRY(check_flags(options.flags, SEDUM_CALIBRATE_BUILT_IN));
  router::CalibrateOptions calibrate{
      .max_tokens = options.max_tokens == 0 ? kDefaultMaxTokens : options.max_tokens,
      .progress = read_progress(options.progress, options.progress_context)};
  const bool is_share = options.target >= 0 && options.target <= 1;
  if (options.goal < 0 || options.goal > SEDUM_GOAL_ERROR_RATE || !is_share) {
    return fail(ErrorKind::kInvalidArgument,
                "`goal` must be a SEDUM_GOAL_, and `target` from 0 to 1");
  }
  if (options.goal == SEDUM_GOAL_CLOUD_SHARE) calibrate.cloud_share = options.target;
  if (options.goal == SEDUM_GOAL_ERROR_RATE) calibrate.error_rate = options.target;
  SEDUM_ASSIGN(calibrate.path, read_path(options.path, "path"));
  SEDUM_ASSIGN(calibrate.folder, read_folder(options.folder));
  if (!calibrate.path.empty()) return calibrate;

  if (calibrate.folder.empty())
    return fail(ErrorKind::kInvalidArgument, "there is no store; set SEDUM_HOME, or give a path");
  if ((options.flags & SEDUM_CALIBRATE_BUILT_IN) == 0)
    calibrate.path = router::fitted_path(calibrate.folder, model);
  return calibrate;
}

}  // namespace
}  // namespace sedum::capi

using namespace sedum;
using namespace sedum::capi;

sedum_error* sedum_router_create(const sedum_router_options* options, sedum_router** router) {
  bool is_context_owned = false;
  sedum_error* error = guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_ASSIGN(const sedum_router_options given, read_options(options));
    is_context_owned = true;
    SEDUM_ASSIGN(router::CloudAccess access, read_access(given));
    SEDUM_ASSIGN(router::CloudSettings settings, read_cloud(given));
    SEDUM_TRY(require(router, "router"));
    SEDUM_ASSIGN(std::string folder, read_folder(given.folder));
    SEDUM_ASSIGN(auto cloud, router::Cloud::create(std::move(settings)));
    *router = new sedum_router{
        std::make_shared<router::Router>(std::move(cloud), std::move(folder)), std::move(access)};
    return {};
  });
  const bool has_dispose =
      options != nullptr && options->size >= offsetof(sedum_router_options, folder);
  if (!is_context_owned && has_dispose && options->dispose != nullptr)
    options->dispose(options->context);
  return error;
}

void sedum_router_release(sedum_router* router) { delete router; }

sedum_error* sedum_router_prepare(sedum_router* router, const sedum_model* model,
                                  const sedum_prepare_options* options) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(router, "router"));
    SEDUM_TRY(require(model, "model"));
    SEDUM_ASSIGN(const sedum_prepare_options given, read_options(options));
    SEDUM_TRY(check_flags(given.flags, SEDUM_PREPARE_NO_BACKGROUND));
    SEDUM_ASSIGN(std::string path, read_path(given.calibration, "calibration"));
    // Copies, since a callback may release the handles.
    return sedum_router(*router).router->prepare(
        sedum_model(*model).executor,
        {.path = std::move(path),
         .fits_in_background = (given.flags & SEDUM_PREPARE_NO_BACKGROUND) == 0,
         .progress = read_progress(given.progress, given.progress_context)});
  });
}

sedum_error* sedum_router_report(sedum_router* router, sedum_string id, int32_t is_right) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(router, "router"));
    SEDUM_ASSIGN(const std::string_view text, read_text(id, "id"));
    return router->router->reports().add(text, is_right != 0);
  });
}

sedum_error* sedum_router_refit(sedum_router* router, const sedum_model* model,
                                const sedum_prepare_options* options, sedum_buffer** result) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(router, "router"));
    SEDUM_TRY(require(model, "model"));
    SEDUM_TRY(require(result, "result"));
    SEDUM_ASSIGN(const sedum_prepare_options given, read_options(options));
    const Progress progress = read_progress(given.progress, given.progress_context);
    SEDUM_ASSIGN(const std::size_t reports, sedum_router(*router).router->refit(
                                                sedum_model(*model).executor->model(), progress));
    return give_json({{"reports", reports}}, result);
  });
}

sedum_error* sedum_router_generate(sedum_router* router, sedum_session* session,
                                   sedum_string request, sedum_reply** reply) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(router, "router"));
    SEDUM_TRY(require(session, "session"));
    SEDUM_TRY(require(reply, "reply"));
    SEDUM_ASSIGN(auto read, read_chat_request(request, *session->session, /*may_leave=*/true));
    // A cloud could answer it, but the answer could not be checked.
    const bool is_plain =
        read->answer.format.kind == ResponseFormat::Kind::kText && read->answer.callable.empty();
    if (!kHasConstraints && !is_plain) return kConstraintsPart.absence();
    SEDUM_ASSIGN(auto started, router::RoutedReply::start(router->router, router->access,
                                                          session->session, std::move(read)));
    *reply = new sedum_reply{std::move(started)};
    return {};
  });
}

void sedum_router_set_online(sedum_router* router, int32_t online) {
  if (router != nullptr) router->router->cloud().set_online(online != 0);
}

sedum_error* sedum_router_describe(const sedum_router* router, sedum_buffer** json) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(router, "router"));
    return give_json(router->router->describe(), json);
  });
}

sedum_error* sedum_model_calibrate(const sedum_model* model, sedum_string examples,
                                   const sedum_calibrate_options* options, sedum_buffer** report) {
  return guarded_in<kRoutingPart>([&]() -> Status {
    SEDUM_TRY(require(model, "model"));
    SEDUM_TRY(require(report, "report"));
    const std::shared_ptr<Executor> open = model->executor;  // A callback may release the handle.
    SEDUM_ASSIGN(const std::string_view text, read_text(examples, "examples"));
    SEDUM_ASSIGN(const sedum_calibrate_options raw, read_options(options));
    SEDUM_ASSIGN(const router::CalibrateOptions given, read_calibrate_options(raw, open->model()));
    const bool is_built_in = (raw.flags & SEDUM_CALIBRATE_BUILT_IN) != 0;
    if (is_built_in && !text.empty())
      return fail(ErrorKind::kInvalidArgument, "the built-in exercises take no `examples`");
    SEDUM_ASSIGN(const Json json, is_built_in ? router::calibrate_by_default(open, given)
                                              : router::calibrate(open, text, given));
    *report = make_buffer(dump_json(json));
    return {};
  });
}
