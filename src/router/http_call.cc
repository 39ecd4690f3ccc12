#include "router/http_call.h"

#include <utility>

namespace sedum::router {
namespace {

constexpr std::size_t kMaxResponseBytes = 128 << 20;

}  // namespace

void HttpCall::perform(const store::Transport& transport,
                       const store::HttpRequest& request) noexcept {
  try {
    transport(request, *this);
  } catch (const std::exception&) {
    fail("no memory");  // Short enough to need none.
  }
  const std::lock_guard lock(mutex_);
  arrived_.has_ended = true;
  changed_.notify_all();
}

bool HttpCall::start(const store::HttpHead& head) {
  const std::lock_guard lock(mutex_);
  arrived_.status = head.status;
  arrived_.retry_after = head.header("retry-after");
  return is_wanted_;
}

bool HttpCall::write(Bytes bytes) {
  total_bytes_ += bytes.size();
  if (total_bytes_ > kMaxResponseBytes) fail("the response is over 128 MiB");
  const std::lock_guard lock(mutex_);
  if (is_wanted_) arrived_.bytes += text_of(bytes);
  changed_.notify_all();
  return is_wanted_;
}

void HttpCall::fail(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_wanted_, false)) arrived_.failure = reason;
}

HttpCall::Arrived HttpCall::take() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::milliseconds(25),
                    [&] { return arrived_.has_ended || !arrived_.bytes.empty(); });
  std::string bytes = std::exchange(arrived_.bytes, {});
  Arrived arrived = arrived_;
  arrived.bytes = std::move(bytes);
  return arrived;
}

void HttpCall::abandon() {
  const std::lock_guard lock(mutex_);
  is_wanted_ = false;
}

}  // namespace sedum::router
