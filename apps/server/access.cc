#include "server/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/ascii.h"
#include "server/api_error.h"

namespace sedum::server {
namespace {

// Without a port, and without the brackets of an IPv6 address.
std::string name_in(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                               : host.substr(0, host.find(':'));
}

// In a time that says nothing of where they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    difference |= static_cast<unsigned char>(given[index] ^ secret[index % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

bool is_loopback(const std::string& host) {
  in_addr address{};
  return is_same_but_for_case(host, "localhost") || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

void check_host(const httplib::Request& request, const Options& options) {
  const std::string name = name_in(request.get_header_value("Host"));
  const auto is_name = [&](const std::string& known) {
    return is_same_but_for_case(name_in(known), name);
  };
  // A socket that takes both kinds of address gives those of IPv4 with a prefix.
  const bool is_own_address = name == request.local_addr || "::ffff:" + name == request.local_addr;
  if (request.get_header_value_count("Host") == 1 && !name.empty() &&
      (is_loopback(name) || is_own_address || is_name(options.host) ||
       std::ranges::any_of(options.allowed_hosts, is_name))) {
    return;
  }
  throw ApiError(
      403, fmt::format("the host `{:.100}` is not allowed; see the server's --allow-host", name),
      "host_not_allowed");
}

void check_origin(const httplib::Request& request, httplib::Response& response,
                  const Options& options) {
  response.set_header("Vary", "Origin");
  if (!request.has_header("Origin")) return;
  const std::string origin = request.get_header_value("Origin");
  if (origin == "http://" + request.get_header_value("Host")) return;
  if (std::ranges::count(options.allowed_origins, origin) == 0) {
    throw ApiError(
        403,
        fmt::format("the origin `{:.100}` is not allowed; see the server's --allow-origin", origin),
        "origin_not_allowed");
  }
  response.set_header("Access-Control-Allow-Origin", origin);
}

std::string bearer_token(const httplib::Request& request) {
  constexpr std::string_view kScheme = "Bearer ";
  constexpr std::string_view kProtocol = "openai-insecure-api-key.";
  const std::string protocols = request.get_header_value("Sec-WebSocket-Protocol");
  if (const std::size_t found = protocols.find(kProtocol); found != std::string::npos) {
    const std::string rest = protocols.substr(found + kProtocol.size());
    return rest.substr(0, rest.find_first_of(", "));
  }
  const std::string given = request.get_header_value("Authorization");
  const bool is_bearer = is_same_but_for_case(given.substr(0, kScheme.size()), kScheme);
  return is_bearer ? given.substr(kScheme.size()) : request.get_header_value("x-api-key");
}

bool manages_models(const Options& options) {
  // Another host's name means that a proxy brings others' requests to the loopback address.
  return options.manages_models.value_or(is_loopback(options.host) &&
                                         options.allowed_hosts.empty());
}

void check_key(const httplib::Request& request, const Options& options) {
  if (options.api_key.empty() || is_same_secret(bearer_token(request), options.api_key)) return;
  throw ApiError(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`",
                 "invalid_api_key");
}

}  // namespace sedum::server
