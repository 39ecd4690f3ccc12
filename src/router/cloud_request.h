// A ChatRequest, written as the body for an OpenAI-compatible endpoint.
//
// The conversation is rebuilt from the parts that are known to be safe, so that a key or a kind of
// part that is new to Sedum stays behind. Redaction reads that body and not the request, so that
// whatever is sent has been searched.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chat/chat_request.h"
#include "constraints/answer_check.h"
#include "router/dialect.h"
#include "router/http_call.h"
#include "router/redaction.h"

namespace sedum::router {

// False if the request asks for something that has no place in OpenAI's API.
bool suits_cloud(const ChatRequest& request);

// Whether a request that the device has refused is one that a cloud could take. This checks what
// reading it could not: that its roles are OpenAI's, and that its schemas are valid ones.
Status check_well_formed(const ChatRequest& request);

class CloudRequest {
 public:
  // The request is well formed, and suits the cloud. It fails if some of it may not leave.
  static Result<CloudRequest> from(const ChatRequest& request, const std::string& model,
                                   bool redacts);

  // With a limit on the reply, unless that is zero.
  Result<RequestBody> body(const Dialect& dialect, std::size_t limit);
  // Whether the dialect has learned something that changes the body.
  bool adapt(Dialect& dialect, std::string_view refusal) const {
    return dialect.adapt(*body_, refusal);
  }
  // The caller's options that the dialect leaves out.
  std::vector<std::string> omitted(const Dialect& dialect) const;

  std::size_t max_tokens = 0;     // As asked, or zero.
  std::size_t prompt_tokens = 0;  // An estimate from above.
  std::vector<std::string> stop;
  bool has_format = false;
  bool needs_call = false;
  AnswerCheck check;
  Redaction redaction;

 private:
  Reservation room_;
  std::shared_ptr<Json> body_;  // A pointer, since only .cc files know the whole type.
  std::size_t body_bytes_ = 0;  // A bound on its text.
};

}  // namespace sedum::router
