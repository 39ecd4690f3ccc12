// Where the store keeps its models, and how it reaches the Hub.
#pragma once

#include <chrono>
#include <string>

#include "base/result.h"
#include "http/client.h"

namespace sedum::store {

struct Settings {
  std::string folder;
  std::string endpoint;
  std::string token;
  bool is_saved_token = false;  // It is the one that `hf auth login` wrote.
  std::string hub_cache;        // The folder of Hugging Face's own cache, or empty.
  Transport transport;
  bool offline = false;
  std::chrono::milliseconds retry_delay{250};  // Before the first retry.
};

// Fills in what is empty from the environment. Nothing is checked here: a bad endpoint or a missing
// home must not stop a model that needs neither.
Settings with_environment(Settings settings);

// One GET request, which has the token if it goes to the endpoint. A saved token can expire, and
// only Hugging Face's client can renew it, so if that is refused the request is made again without
// it.
Status get_with_token(const Settings& settings, const Url& url,
                      const std::vector<HttpHeader>& headers, const HttpReceiver& receiver);

// Says why the model of this name cannot be downloaded, if the settings forbid it.
Status check_may_download(const Settings& settings, const std::string& name);

}  // namespace sedum::store
