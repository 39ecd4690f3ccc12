#include "server/server.h"

#include <fmt/format.h>
#include <httplib.h>

#include <future>

#include "server/access.h"
#include "server/audio.h"
#include "server/realtime/connection.h"
#include "server/routes.h"
#include "server/threads.h"

namespace sedum::server {
namespace {

// The socket option with which a port can be bound again at once, and never by two at a time.
#ifdef _WIN32
constexpr int kBindsAlone = SO_EXCLUSIVEADDRUSE;
#else
constexpr int kBindsAlone = SO_REUSEADDR;
#endif

constexpr std::chrono::seconds kStallLimit(30);

// Null for a path that takes no body.
const BodyRoute* route_of(const Request& request) {
  const auto routes = routes_with_bodies();
  const auto found = std::ranges::find(routes, request.path, &BodyRoute::path);
  return found == routes.end() ? nullptr : &*found;
}

// For what the HTTP library refuses by itself.
void explain(const Request& request, Response& response) {
  if (!response.body.empty()) return;
  const BodyRoute* route = route_of(request);
  send_error(request, response,
             response.status == 413 && route != nullptr
                 ? ApiError::too_large(route->body_limit)
                 : ApiError(response.status, httplib::status_message(response.status)));
}

// What can be refused before a body is read.
void check_before_body(const BodyRoute& route, const Request& request, const Options& options) {
  if (route.changes_store && !manages_models(options)) {
    throw ApiError(404,
                   "this server does not download or remove models; use `sedum pull` and "
                   "`sedum rm`, or see its --manage-models",
                   "unknown_url");
  }
  if (request.get_header_value_u64("Content-Length") > route.body_limit)
    throw ApiError::too_large(route.body_limit);
  if (request.is_multipart_form_data() != route.takes_form ||
      request.has_header("Content-Encoding")) {
    throw ApiError(415, fmt::format("the body must be {}, and not compressed",
                                    route.takes_form ? "multipart/form-data" : "JSON"));
  }
}

}  // namespace

class Server::Listener {
 public:
  Listener(Options options, std::vector<NamedModel> models)
      : options_(std::move(options)), resources_(options_, std::move(models)) {
    configure();
    if (options_.port == 0) {
      options_.port = http_.bind_to_any_port(options_.host);
    } else if (!http_.bind_to_port(options_.host, options_.port)) {
      throw std::runtime_error(fmt::format(
          "cannot listen at {}; is the port in use, or the address not this machine's?", url()));
    }
    if (options_.port < 0) throw std::runtime_error("cannot listen at " + options_.host);
    listening_ = std::async(std::launch::async, [this] { http_.listen_after_bind(); });
    http_.wait_until_ready();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() {
    resources_.slots.drain();
    http_.stop();
  }

  std::string url() const {
    const bool is_ipv6 = options_.host.find(':') != std::string::npos;
    return fmt::format("http://{}:{}", is_ipv6 ? "[" + options_.host + "]" : options_.host,
                       options_.port);
  }

  void close_changed_models() { resources_.close_changed_models(); }

 private:
  void configure() {
    http_.new_task_queue = [this] { return new ConnectionThreads(options_, is_crowded_); };
    // A connection that is kept alive would keep its thread from one that waits. And after a DELETE
    // that states no length, the library would take the next request for its body.
    http_.set_post_routing_handler([this](const Request& request, Response& response) {
      const bool has_no_end = request.method == "DELETE" && !request.has_header("Content-Length");
      if ((is_crowded_ || has_no_end) && response.headers.erase("Keep-Alive") > 0)
        response.set_header("Connection", "close");
    });
    // The library's default would let a second server share the port, and take half the requests.
    http_.set_socket_options(
        [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, kBindsAlone, 1); });
    http_.set_tcp_nodelay(true).set_payload_max_length(kMaxAudioBodyBytes);
    http_.set_write_timeout(kStallLimit);
    http_.set_default_headers(
        {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
    http_.set_error_handler(httplib::Server::Handler(explain));
    http_.set_exception_handler(
        [](const Request& request, Response& response, const std::exception_ptr& thrown) {
          try {
            std::rethrow_exception(thrown);
          } catch (const std::exception& exception) {
            send_error(request, response, ApiError::from(exception));
          }
        });
    http_.set_pre_routing_handler([this](const Request& request, Response& response) {
      // The library also calls this for a WebSocket upgrade, where it catches nothing.
      try {
        if (!answer_before_body(request, response))
          return httplib::Server::HandlerResponse::Unhandled;
      } catch (const std::exception& exception) {
        send_error(request, response, ApiError::from(exception));
      }
      return httplib::Server::HandlerResponse::Handled;
    });
    http_.WebSocket(
        kRealtimePath,
        [this](const Request& request, httplib::ws::WebSocket& socket) {
          try {
            serve_realtime(resources_, request, socket);
          } catch (const std::exception& exception) {
            socket.close(httplib::ws::CloseStatus::InternalError, exception.what());
          }
        },
        // A browser gives up unless one of those that it offered is chosen.
        [](const std::vector<std::string>& offered) -> std::string {
          return std::ranges::count(offered, "realtime") > 0 ? "realtime" : "";
        });
    for (const BodyRoute& route : routes_with_bodies()) {
      const auto handle = [this, &route](const Request& request, Response& response,
                                         const httplib::ContentReader& read) {
        route.answer({resources_, request, response, read, route.body_limit});
      };
      route.method == "POST" ? http_.Post(route.path, handle) : http_.Delete(route.path, handle);
    }
  }

  // False if the request has a body or opens a WebSocket, and may go on.
  bool answer_before_body(const Request& request, Response& response) {
    check_host(request, options_);
    check_origin(request, response, options_);
    if (request.method == "OPTIONS") {
      response.status = 204;
      response.set_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
      response.set_header("Access-Control-Allow-Headers",
                          request.get_header_value("Access-Control-Request-Headers"));
      return true;
    }
    const std::string& path = request.path;
    if (path.starts_with("/v1/") || path.starts_with("/api/")) check_key(request, options_);
    if (path == kRealtimePath) {
      if (request.method != "GET" || !request.has_header("Sec-WebSocket-Key"))
        throw ApiError(426, "this route takes only a WebSocket");
      check_room_to_listen(resources_);
      return false;
    }
    const BodyRoute* route = route_of(request);
    if (route == nullptr) {
      answer_without_body(resources_, request, response);
      return true;
    }
    require_method(request, response, route->method);
    check_before_body(*route, request, options_);
    return false;
  }

  Options options_;
  Resources resources_;
  std::atomic<bool> is_crowded_ = false;
  httplib::Server http_;
  std::future<void> listening_;  // Last: destroying it waits for every connection.
};

Server::Server(const Options& options, std::vector<NamedModel> models)
    : listener_(std::make_unique<Listener>(options, std::move(models))) {}
Server::~Server() = default;

std::string Server::url() const { return listener_->url(); }

void Server::close_changed_models() { listener_->close_changed_models(); }

}  // namespace sedum::server
