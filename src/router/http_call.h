// One request through the app's transport. That blocks and pushes, and a reply is pulled, so the
// transport runs on a thread of its own and leaves what it receives here. It waits while the buffer
// is full, so an endpoint cannot send faster than the caller reads.
#pragma once

#include <condition_variable>
#include <mutex>

#include "http/transport.h"
#include "platform/reservation.h"

namespace sedum::router {

struct RequestBody {
  Reservation room;
  std::string text;
};

class HttpCall : public HttpResponse {
 public:
  static constexpr std::size_t kBufferBytes = 32 << 10;
  // One buffer is filled while another is read, and the thread has a stack.
  static constexpr std::size_t kMemoryBytes = 4 * kBufferBytes;

  struct Arrived {
    int status = 0;  // Zero until there is a response.
    std::string retry_after;
    std::string bytes;  // Since the last time.
    bool has_ended = false;
    std::string failure;
  };

  explicit HttpCall(std::size_t max_response_bytes) : max_bytes_(max_response_bytes) {}

  // On the transport's thread.
  void perform(const Transport& transport, const HttpRequest& request) noexcept;
  bool start(const HttpHead& head) override;
  bool write(Bytes bytes) override;
  void fail(std::string_view reason) override;

  // Waits a moment at most, so that the caller can look at its clock and for being cancelled.
  Arrived take();
  void abandon();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Arrived arrived_;
  std::size_t max_bytes_;
  std::size_t total_bytes_ = 0;
  bool is_wanted_ = true;
};

}  // namespace sedum::router
