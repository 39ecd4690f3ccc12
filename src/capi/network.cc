// The app's transport and its responses, in the C ABI.
#include <exception>

#include "capi/support.h"

struct sedum_http_response {
  sedum::HttpResponse& target;
  // An exception must not unwind the app's code, so it is held here until the transport returns.
  std::exception_ptr exception;
};

namespace sedum::capi {
namespace {

// Runs one of the transport's calls, and returns non-zero if the request should be dropped.
template <typename Body>
int32_t deliver(sedum_http_response* response, Body body) noexcept {
  if (response == nullptr || response->exception) return 1;
  try {
    const Result<bool> wanted = body(response->target);
    if (!wanted.ok()) response->target.fail(wanted.error().message);
    return wanted.ok() && *wanted ? 0 : 1;
  } catch (...) {
    response->exception = std::current_exception();
    return 1;
  }
}

}  // namespace

Transport read_transport(sedum_transport transport, void* context) {
  if (transport == nullptr) return {};
  return [=](const HttpRequest& request, HttpResponse& target) {
    std::vector<sedum_http_header> headers;
    headers.reserve(request.headers.size());
    for (const auto& [name, value] : request.headers) headers.push_back({to_c(name), to_c(value)});
    const sedum_http_request given{.size = sizeof given,
                                   .method = to_c(request.method),
                                   .url = to_c(request.url),
                                   .headers = headers.data(),
                                   .header_count = headers.size(),
                                   .body = to_c(request.body)};
    sedum_http_response response{target};
    transport(context, &given, &response);
    if (response.exception) std::rethrow_exception(response.exception);
  };
}

}  // namespace sedum::capi

using namespace sedum;
using namespace sedum::capi;

int32_t sedum_http_response_start(sedum_http_response* response, int32_t status,
                                  const sedum_http_header* headers, size_t header_count) {
  return deliver(response, [&](HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const auto given, read_array(headers, header_count, "headers"));
    HttpHead head{.status = status};
    for (const sedum_http_header& header : given) {
      SEDUM_ASSIGN(const std::string_view name, read_text(header.name, "name"));
      SEDUM_ASSIGN(const std::string_view value, read_text(header.value, "value"));
      head.headers.push_back({std::string(name), std::string(value)});
    }
    return target.start(head);
  });
}

int32_t sedum_http_response_write(sedum_http_response* response, const void* data, size_t size) {
  return deliver(response, [&](HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const Bytes bytes,
                 read_array(static_cast<const std::uint8_t*>(data), size, "data"));
    return target.write(bytes);
  });
}

void sedum_http_response_fail(sedum_http_response* response, sedum_string reason) {
  deliver(response, [&](HttpResponse& target) -> Result<bool> {
    SEDUM_ASSIGN(const std::string_view text, read_text(reason, "reason"));
    target.fail(text);
    return false;
  });
}
