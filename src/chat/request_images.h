// Takes a conversation's images through its chat template, which knows only where they stand.
#pragma once

#include "chat/prepared_request.h"

namespace sedum {

class RequestImages {
 public:
  // The messages must outlive it, and have no image unless the model takes them.
  static Result<RequestImages> open(std::span<const Message> messages, const Model& model);

  bool empty() const { return opened_.empty(); }
  // Stands for an image in a message's text. No request can guess it.
  const std::string& mark() const { return mark_; }

  // Tokenizes what the template wrote for some of those messages, with each image's tiles in place.
  Result<EncodedPrompt> encode(const Prompt& prompt, std::span<const Message* const> shown) const;

 private:
  explicit RequestImages(const Model& model) : model_(&model) {}

  const Model* model_;
  std::string mark_;
  std::vector<std::pair<const Message*, std::shared_ptr<const Image>>> opened_;
};

}  // namespace sedum
