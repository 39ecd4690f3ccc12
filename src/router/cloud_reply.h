// One request's reply from the cloud, over as many attempts as its deadline allows.
#pragma once

#include "router/cloud.h"
#include "router/cloud_stream.h"

namespace sedum::router {

class CloudReply {
 public:
  // `may_restart` lets it try again after it has given out part of an answer.
  CloudReply(Cloud& cloud, CloudRequest request, bool may_restart,
             const std::atomic<bool>& cancelled);
  CloudReply(const CloudReply&) = delete;
  CloudReply& operator=(const CloudReply&) = delete;
  ~CloudReply();

  // Whether the budget has room for an attempt. Nothing is sent before next().
  bool reserve();
  std::string body() const { return request_.body(*limit_); }

  // The first few events are held back, so that a stream which breaks early can be replaced
  // unseen. The last is kDone, with no data. It ends with kCancelled or kNetwork otherwise.
  Result<Event> next();
  // What a kDone event holds, but for the route.
  Json summary() const;
  std::string model() const { return stream_->model(); }

 private:
  std::optional<Fault> receive();
  Result<Event> give_up();
  Status retry(const Fault& fault);
  void end_attempt();

  Cloud& cloud_;
  CloudRequest request_;
  bool may_restart_;
  const std::atomic<bool>& cancelled_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point deadline_;
  int attempts_ = 0;
  bool is_scout_ = false;      // Whether it is finding out if the endpoint is back.
  bool has_given_ = false;     // Part of an answer, which the caller still has.
  bool owes_restart_ = false;  // That part is of an earlier attempt.

  // Of the present attempt.
  std::optional<std::size_t> limit_;  // Set while tokens are set aside.
  std::shared_ptr<HttpCall> call_;
  std::optional<CloudStream> stream_;
  std::string error_body_;
  bool is_billed_ = false;
  bool is_finished_ = false;
  Clock::time_point last_heard_;
  std::optional<Clock::time_point> first_event_;
};

}  // namespace sedum::router
