// Where a request may be served, and where it was. Chat and speech share these.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sedum {

// A request's `route`.
enum class RoutePolicy { kAuto, kLocal, kCloud };

// Only a transcript can be served by both, a segment at a time.
enum class ServedBy { kDevice, kCloud, kBoth };

// As they stand, these are for a reply that has no router.
struct Route {
  ServedBy served_by = ServedBy::kDevice;
  std::optional<double> confidence;  // That the device's answer is right.
  std::string reason = "no cloud is configured";
  std::string code = "no_cloud";
  std::optional<std::string> model;  // The cloud's, for a chat reply that it served.
  std::vector<std::string> omitted;  // Options of the request that the cloud would not take.
  std::optional<std::string> id;     // By which the device's answer can be reported.
  std::optional<std::string> sent;   // The body that left the device, if the request asked for it.
};

}  // namespace sedum
