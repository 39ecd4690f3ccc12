#include "network.h"

#include <cstdlib>
#include <mutex>

#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

// The resident code of libcurl and the libraries that it loads, with one TLS connection and the
// system's certificates; and what each further connection adds. WinHTTP is taken to need the same.
constexpr std::size_t kTransportBytes = 11 << 20;
constexpr std::size_t kConnectionBytes = 1 << 20;

void reserve_memory_for_transport() { static const MemoryReservation reservation(kTransportBytes); }

}  // namespace

std::size_t reserve_for_cloud(const CloudChoice& choice) {
  if (choice.url.empty() || choice.route == "local") return 0;
  reserve_memory_for_transport();
  return kTransportBytes;
}

Transport network_transport() {
  // A connection stays open for later requests, so the most that have been open at once count.
  struct Connections {
    std::mutex mutex;
    std::size_t busy = 0;
    std::size_t most = 1;
    MemoryReservation reservation;
  };
  return [perform = system_transport(), open = std::make_shared<Connections>()](
             const HttpRequest& request, HttpResponse& response) {
    reserve_memory_for_transport();
    {
      const std::lock_guard lock(open->mutex);
      if (open->busy == open->most) {
        open->reservation.resize(open->most * kConnectionBytes);
        ++open->most;
      }
      ++open->busy;
    }
    const auto release = [](Connections* connections) {
      const std::lock_guard lock(connections->mutex);
      --connections->busy;
    };
    const std::unique_ptr<Connections, decltype(release)> in_use(open.get(), release);
    perform(request, response);
  };
}

std::optional<Router> make_router(const CloudChoice& choice) {
  if (choice.url.empty()) {
    if (choice.route == "cloud") throw UsageError("--route cloud needs --cloud-url");
    if (choice.wants_confidence || !choice.calibration_path.empty())
      return Router({.has_cloud = false});
    return std::nullopt;
  }
  reserve_for_cloud(choice);
  const char* key = std::getenv("SEDUM_CLOUD_API_KEY");
  return Router({.url = choice.url,
                 .model = choice.model,
                 .api_key = key == nullptr ? "" : key,
                 .transport = network_transport(),
                 .budget_tokens = choice.budget,
                 .timeout_seconds = choice.timeout.value_or(0),
                 .redacts = !choice.no_redact,
                 .speech_model = choice.speech_model});
}

void prepare_router(const Router& router, const Model& model, const CloudChoice& choice) {
  with_progress([&](const ProgressCallback& progress) {
    router.prepare_with(model, {choice.calibration_path, progress, !choice.no_background_fit});
  });
}

}  // namespace sedum::cli
