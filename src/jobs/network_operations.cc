// The store and the router, as jobs.
#include "jobs/call.h"
#include "jobs/question.h"

namespace sedum::jobs {
namespace {

// A store is only its settings, so each call opens its own.
Result<std::shared_ptr<sedum_store>> open_store(const Call& call) {
  const sedum_store_options options{.size = sizeof options,
                                    .folder = call.text("folder"),
                                    .endpoint = call.text("endpoint"),
                                    .token = call.text("token"),
                                    .transport = ask_for_response,
                                    .transport_context = &call.job()};
  sedum_store* store = nullptr;
  SEDUM_TRY(checked(sedum_store_open(&options, &store)));
  return std::shared_ptr<sedum_store>(store, sedum_store_release);
}

Result<JobEvent> pull_model(Call& call) {
  SEDUM_ASSIGN(const auto store, open_store(call));
  const sedum_convert_options options{.size = sizeof options,
                                      .quant = call.text("quant"),
                                      .progress = Call::report_progress,
                                      .progress_context = &call,
                                      .threads = call.size("threads")};
  sedum_buffer* path = nullptr;
  SEDUM_TRY(checked(sedum_store_pull(store.get(), call.text("name"), &options, &path)));
  return text_result(content_of(path));
}

Result<JobEvent> list_models(Call& call) {
  SEDUM_ASSIGN(const auto store, open_store(call));
  return Call::json_from([&](sedum_buffer** json) { return sedum_store_list(store.get(), json); });
}

Result<JobEvent> remove_model(Call& call) {
  SEDUM_ASSIGN(const auto store, open_store(call));
  return nothing_from(sedum_store_remove(store.get(), call.text("name"), call.text("quant")));
}

// Each reply puts its own job in the place of these callbacks, which allow nothing.
Result<JobEvent> create_router(Call& call) {
  const sedum_transport no_transport = [](void*, const sedum_http_request*, sedum_http_response*) {
  };
  const sedum_consent_callback no_consent = [](void*, sedum_string) { return 0; };
  std::uint32_t flags = 0;
  if (call.has("redact") && !call.get<bool>("redact")) flags |= SEDUM_ROUTER_NO_REDACTION;
  if (call.has("budget_tokens")) flags |= SEDUM_ROUTER_HAS_BUDGET;
  flags |= call.flag("no_cloud", SEDUM_ROUTER_NO_CLOUD);
  const sedum_router_options options{
      .size = sizeof options,
      .url = call.text("url"),
      .model = call.text("model"),
      .api_key = call.text("api_key"),
      .transport = no_transport,
      .consent = call.get<bool>("asks_consent") ? no_consent : nullptr,
      .folder = call.text("folder"),
      .budget_tokens = call.get<std::uint64_t>("budget_tokens"),
      .timeout_seconds = call.get<double>("timeout_seconds"),
      .deadline_seconds = call.get<double>("deadline_seconds"),
      .flags = flags,
      .speech_model = call.text("speech_model")};
  sedum_router* router = nullptr;
  SEDUM_TRY(checked(sedum_router_create(&options, &router)));
  return JobEvent{.object = {ObjectType::kRouter, {router, sedum_router_release}}};
}

Result<JobEvent> prepare_router(Call& call) {
  const bool stays_as_it_is = call.has("background") && !call.get<bool>("background");
  const sedum_prepare_options options{
      .size = sizeof options,
      .calibration = call.text("calibration"),
      .progress = Call::report_progress,
      .progress_context = &call,
      .flags = stays_as_it_is ? std::uint32_t{SEDUM_PREPARE_NO_BACKGROUND} : 0};
  return nothing_from(sedum_router_prepare(call.router(), call.model(), &options));
}

Result<JobEvent> report_answer(Call& call) {
  if (!call.has("right")) return fail(ErrorKind::kInvalidArgument, "`right` is needed");
  return nothing_from(
      sedum_router_report(call.router(), call.text("id"), call.get<bool>("right") ? 1 : 0));
}

Result<JobEvent> refit_router(Call& call) {
  const sedum_prepare_options options{
      .size = sizeof options, .progress = Call::report_progress, .progress_context = &call};
  return Call::json_from([&](sedum_buffer** json) {
    return sedum_router_refit(call.router(), call.model(), &options, json);
  });
}

Result<JobEvent> describe_router(Call& call) {
  return Call::json_from(
      [&](sedum_buffer** json) { return sedum_router_describe(call.router(), json); });
}

Result<JobEvent> set_online(Call& call) {
  sedum_router_set_online(call.router(), call.get<bool>("online") ? 1 : 0);
  return JobEvent{};
}

}  // namespace

std::vector<Operation> network_operations() {
  using enum ValueType;
  return {
      {"store.pull",
       pull_model,
       {},
       {{"folder"}, {"endpoint"}, {"token"}, {"name"}, {"quant"}, {"threads", kCount}},
       Duration::kOpenEnded},
      {"store.list", list_models, {}, {{"folder"}}},
      {"store.remove", remove_model, {}, {{"folder"}, {"name"}, {"quant"}}},
      {"router.create",
       create_router,
       {},
       {{"url"},
        {"model"},
        {"api_key"},
        {"speech_model"},
        {"asks_consent", kFlag},
        {"no_cloud", kFlag},
        {"redact", kFlag},
        {"folder"},
        {"budget_tokens", kCount},
        {"timeout_seconds", kNumber},
        {"deadline_seconds", kNumber}},
       Duration::kInstant},
      {"router.prepare",
       prepare_router,
       {kRouter, kModel},
       {{"calibration"}, {"background", kFlag}}},
      {"router.report", report_answer, {kRouter}, {{"id"}, {"right", kFlag}}},
      {"router.refit", refit_router, {kRouter, kModel}, {}},
      {"router.describe", describe_router, {kRouter}, {}, Duration::kInstant},
      {"router.set_online", set_online, {kRouter}, {{"online", kFlag}}, Duration::kInstant},
  };
}

}  // namespace sedum::jobs
