// An HTTP server that speaks OpenAI's, Anthropic's and Ollama's APIs, and its page. It uses only
// the public C++ SDK.
//
// Each connection has a thread (threads.h). A request is checked (access.h), received
// (request_body.h) and put in a queue (slots.h). When its turn comes, it is read in its dialect
// (dialects/dialect.h), takes a model from the registry and any session that its conversation left
// behind, and pulls the reply on its own thread (completion.h). The server has no batching loop of
// its own, because the library already runs replies that are pulled at the same time as one batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sedum/sedum.hpp"

namespace sedum::server {

struct NamedAdapter {
  std::string id;
  std::string folder;
  std::string model;  // The id of its base.
};

struct Options {
  std::string host = "127.0.0.1";
  int port = 8080;  // Zero takes any that is free.
  std::string api_key;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
  std::vector<std::string> aliases;    // Of the first model.
  std::vector<NamedAdapter> adapters;  // Each is served as if it were a model.
  std::size_t parallel = 4;
  std::size_t queue = 64;
  std::size_t context = 0;
  std::size_t ping_seconds = 15;     // Zero sends none.
  std::uint64_t memory_ceiling = 0;  // As it was set. Zero means none.
  std::size_t reserved_bytes = 0;    // What the program around the server holds under it.
  // Whether clients may download and remove models. By default, only if it is reached by loopback.
  std::optional<bool> manages_models;
  Transport transport;  // For those downloads.
  ModelOptions model;
  std::optional<Router> router;
  bool has_cloud = false;  // Without one, the router only gives confidences.
  bool fits_in_background = true;
  std::string calibration_path;
  std::string route;  // "local" holds for every request, and another for those that state none.
};

struct NamedModel {
  std::string id;
  std::string path;
  std::string description;     // From Model::describe().
  std::optional<Model> model;  // None if the memory ceiling had no room to keep it open.
  std::string draft_path;      // Of a model that drafts for it, or empty.
};

bool is_loopback(const std::string& host);

class Server {
 public:
  // It answers from now on. Without models, it offers all that the store has.
  Server(const Options& options, std::vector<NamedModel> models);
  // Refuses new requests, and waits for those that it has taken.
  ~Server();

  std::string url() const;
  // Call it after SIGIO, which says that a program is waiting to write to a model's file.
  void close_changed_models();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sedum::server
