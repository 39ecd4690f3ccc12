// Routing between the device and a cloud. Include sedum/sedum.hpp instead.
#pragma once

#include "sedum/cpp/model.hpp"
#include "sedum/cpp/store.hpp"

namespace sedum {
inline namespace v1 {

// Empty and zero mean the defaults of sedum_router_options.
struct RouterOptions {
  std::string url;
  std::string model;
  std::string api_key;
  Transport transport;  // It is called from several threads at once.
  // Gets JSON with the `url`, the `reason` and the `body` to be sent. An exception refuses.
  std::function<bool(std::string_view question)> consent;
  std::string folder;
  std::uint64_t budget_tokens = 0;
  double timeout_seconds = 0;
  double deadline_seconds = 0;
  bool redacts = true;
  std::string speech_model;  // Without one, no sound ever leaves.
  bool has_cloud = true;     // Without one, it only gives replies a confidence.
};

// As in sedum_prepare_options.
struct PrepareOptions {
  std::string calibration;
  ProgressCallback progress;
  bool fits_in_background = true;
};

// Copies share one router.
class Router {
 public:
  explicit Router(const RouterOptions& options) {
    const sedum_router_options raw{
        sizeof raw,
        detail::to_c(options.url),
        detail::to_c(options.model),
        detail::to_c(options.api_key),
        options.transport ? perform : nullptr,
        options.consent ? ask : nullptr,
        new RouterOptions(options),
        [](void* copy) { delete static_cast<RouterOptions*>(copy); },
        detail::to_c(options.folder),
        options.budget_tokens,
        options.timeout_seconds,
        options.deadline_seconds,
        (options.redacts ? 0 : std::uint32_t{SEDUM_ROUTER_NO_REDACTION}) |
            (options.has_cloud ? 0 : std::uint32_t{SEDUM_ROUTER_NO_CLOUD}),
        detail::to_c(options.speech_model)};
    handle_.reset(detail::receive<sedum_router>(sedum_router_create, &raw), sedum_router_release);
  }

  // Without the path of a calibration, it takes the model's own, or fits a default one.
  void prepare(const Model& model, std::string_view calibration = {},
               const ProgressCallback& progress = {}) const {
    prepare_with(model, {std::string(calibration), progress});
  }
  void prepare_with(const Model& model, const PrepareOptions& options) const {
    detail::run_with_progress(
        options.progress, [&](sedum_progress_callback callback, void* context) {
          const sedum_prepare_options raw{
              sizeof raw, detail::to_c(options.calibration), callback, context,
              options.fits_in_background ? 0 : std::uint32_t{SEDUM_PREPARE_NO_BACKGROUND}};
          return sedum_router_prepare(get(), model.get(), &raw);
        });
  }

  // By the `id` of a recent reply's route.
  void report(std::string_view id, bool is_right) const {
    detail::check(sedum_router_report(get(), detail::to_c(id), is_right ? 1 : 0));
  }
  // Corrects the model's calibration by its reports. JSON, with the number of `reports`.
  std::string refit(const Model& model, const ProgressCallback& progress = {}) const {
    return detail::read_buffer([&](sedum_buffer** result) -> sedum_error* {
      detail::run_with_progress(progress, [&](sedum_progress_callback callback, void* context) {
        const sedum_prepare_options raw{sizeof raw, {}, callback, context, 0};
        return sedum_router_refit(get(), model.get(), &raw, result);
      });
      return nullptr;
    });
  }

  [[nodiscard]] Reply generate(Session& session, std::string_view request) const {
    return Reply(detail::receive<sedum_reply>(sedum_router_generate, get(), session.get(),
                                              detail::to_c(request)));
  }

  void set_online(bool online) const noexcept { sedum_router_set_online(get(), online ? 1 : 0); }
  // JSON: its cloud, the tokens used, and anything that now keeps requests on the device.
  std::string describe() const { return detail::read_buffer(sedum_router_describe, get()); }

  sedum_router* get() const noexcept { return handle_.get(); }

 private:
  static void perform(void* options, const sedum_http_request* request,
                      sedum_http_response* response) noexcept {
    detail::perform(&static_cast<RouterOptions*>(options)->transport, request, response);
  }

  static std::int32_t ask(void* options, sedum_string question) noexcept {
    try {
      return static_cast<RouterOptions*>(options)->consent(detail::from_c(question)) ? 1 : 0;
    } catch (...) {
      return 0;
    }
  }

  std::shared_ptr<sedum_router> handle_;
};

// As in sedum_calibrate_options.
struct CalibrateOptions {
  std::string path;
  std::string folder;
  sedum_calibration_goal goal = SEDUM_GOAL_EVEN_ODDS;
  double target = 0;
  std::size_t max_tokens = 0;
  ProgressCallback progress;
  bool is_built_in = false;  // The built-in exercises are used, and there are no examples.
};

// Fits a model's calibration to JSON lines of `prompt` and `answer`, and gives a report as JSON.
inline std::string calibrate(const Model& model, std::string_view examples,
                             const CalibrateOptions& options = {}) {
  return detail::read_buffer([&](sedum_buffer** report) -> sedum_error* {
    detail::run_with_progress(
        options.progress, [&](sedum_progress_callback callback, void* context) {
          const sedum_calibrate_options raw{
              sizeof raw,
              detail::to_c(options.path),
              detail::to_c(options.folder),
              options.goal,
              options.target,
              options.max_tokens,
              callback,
              context,
              options.is_built_in ? std::uint32_t{SEDUM_CALIBRATE_BUILT_IN} : 0};
          return sedum_model_calibrate(model.get(), detail::to_c(examples), &raw, report);
        });
    return nullptr;
  });
}

}  // namespace v1
}  // namespace sedum
