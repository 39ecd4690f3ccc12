// Prepares the router for one open model, without holding up the server. The first time for each
// model that takes some seconds, and only a request that needs the router's verdict waits for it.
#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "server/server.h"

namespace sedum::server {

class RouterSetup {
 public:
  // The options must have a router, and outlive this.
  RouterSetup(const Options& options, Model model);
  RouterSetup(const RouterSetup&) = delete;
  RouterSetup& operator=(const RouterSetup&) = delete;
  ~RouterSetup() { is_closing_ = true; }

  // Returns at once if it is done. It throws if it fails or is abandoned, and may be tried again.
  void finish(const std::function<bool()>& is_abandoned);

 private:
  const Options& options_;
  Model model_;
  std::atomic<bool> is_done_ = false;
  std::atomic<bool> is_closing_ = false;
  std::future<void> started_;  // Last, since destroying it waits for its thread.
};

}  // namespace sedum::server
