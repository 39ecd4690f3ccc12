#include "router/http_call.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace sedum::router {

void HttpCall::perform(const Transport& transport, const HttpRequest& request) noexcept {
  try {
    transport(request, *this);
  } catch (const std::exception&) {
    fail("no memory");  // Short enough to need none.
  }
  const std::lock_guard lock(mutex_);
  arrived_.has_ended = true;
  changed_.notify_all();
}

bool HttpCall::start(const HttpHead& head) {
  const std::lock_guard lock(mutex_);
  arrived_.status = head.status;
  arrived_.retry_after = head.header("retry-after");
  return is_wanted_;
}

bool HttpCall::write(Bytes bytes) {
  total_bytes_ += bytes.size();
  if (total_bytes_ > max_bytes_) fail(formatted("the response is over {} MiB", max_bytes_ >> 20));
  std::unique_lock lock(mutex_);
  while (!bytes.empty()) {
    changed_.wait(lock, [&] { return !is_wanted_ || arrived_.bytes.size() < kBufferBytes; });
    if (!is_wanted_) break;
    const Bytes part = bytes.first(std::min(bytes.size(), kBufferBytes - arrived_.bytes.size()));
    arrived_.bytes += text_of(part);
    bytes = bytes.subspan(part.size());
    changed_.notify_all();
  }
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
  changed_.notify_all();
  return arrived;
}

void HttpCall::abandon() {
  const std::lock_guard lock(mutex_);
  is_wanted_ = false;
  changed_.notify_all();
}

}  // namespace sedum::router
