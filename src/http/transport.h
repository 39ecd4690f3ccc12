// The interface through which the library reaches the network. The app supplies a Transport, which
// performs one request and streams its response back; downloads and cloud requests are built on it.
// Linking an HTTP client such as libcurl was rejected, because a phone app must use the system's
// client: only that knows the device's proxies, certificates and metered connections.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace sedum {

struct HttpHeader {
  std::string name;
  std::string value;
};

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<HttpHeader> headers;
  std::string body;
};

struct HttpHead {
  int status;
  std::vector<HttpHeader> headers;

  // Empty if the header is absent. `name` must be in lower case.
  std::string_view header(std::string_view name) const;
};

// Where a transport delivers one response. A call that returns false asks it to drop the request.
class HttpResponse {
 public:
  virtual ~HttpResponse() = default;
  virtual bool start(const HttpHead& head) = 0;
  // An empty write, at any time, only asks whether to go on.
  virtual bool write(Bytes bytes) = 0;
  virtual void fail(std::string_view reason) = 0;
};

// Performs one request, without following redirects, and returns when it is over.
using Transport = std::function<void(const HttpRequest&, HttpResponse&)>;

}  // namespace sedum
