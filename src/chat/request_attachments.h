// Takes a conversation's pictures and sounds through its chat template, which knows only where
// they stand.
#pragma once

#include "chat/prepared_request.h"

namespace sedum {

class RequestAttachments {
 public:
  // The messages must outlive it, and have only the kinds of part that the model takes.
  static Result<RequestAttachments> open(std::span<const Message> messages, const Model& model);

  bool empty() const { return opened_.empty(); }
  // Stands for an attachment in a message's text. No request can guess it.
  const std::string& mark() const { return mark_; }

  // Tokenizes what the template wrote for some of those messages, with the tiles in place.
  Result<EncodedPrompt> encode(const Prompt& prompt, std::span<const Message* const> shown) const;

 private:
  explicit RequestAttachments(const Model& model) : model_(&model) {}

  const Model* model_;
  std::string mark_;
  std::vector<std::pair<const Message*, std::shared_ptr<const Attachment>>> opened_;
};

}  // namespace sedum
