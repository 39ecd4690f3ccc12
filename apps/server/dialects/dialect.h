// One maker's shapes for a request and its response. An object serves one request, so it can keep
// what its response will need.
#pragma once

#include <memory>

#include "server/response_writer.h"

namespace sedum::server {

class Dialect {
 public:
  Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  virtual ~Dialect() = default;

  // It is called again for each attempt that the memory ceiling refuses. Throws an ApiError.
  virtual CompletionRequest read(Json body, const Sender& sender) = 0;
  // Frees what read() has kept, while the request waits for memory.
  virtual void forget() {}
  virtual std::unique_ptr<ResponseWriter> respond(const ResponseWriter::Setting& setting) = 0;
  // The response to a request that only opens a model.
  virtual Json model_opened(const CompletionRequest& /*request*/) const { return nullptr; }

  virtual const char* stream_type() const { return "text/event-stream"; }
  // What keeps a silent stream alive, if its format has room for that.
  virtual std::string_view ping() const { return ": ping\n\n"; }
};

std::unique_ptr<Dialect> openai_dialect(Endpoint endpoint);
std::unique_ptr<Dialect> responses_dialect(ResponseStore& store);
std::unique_ptr<Dialect> anthropic_dialect();
// kText is /api/generate.
std::unique_ptr<Dialect> ollama_dialect(Endpoint endpoint);

}  // namespace sedum::server
