// Takes a conversation's images through its chat template, which knows only where they stand.
#pragma once

#include "chat/request.h"

namespace sedum {

inline constexpr std::size_t kMaxRequestImages = 256;

bool has_image(const Json& message);

class RequestImages {
 public:
  // Opens each image, and puts its short URL in place of the one that it came with.
  static Result<RequestImages> open(Json& messages, const Model& model);

  bool empty() const { return opened_.empty(); }
  // Stands for an image in a message's text. No request can guess it.
  const std::string& mark() const { return mark_; }

  // Any of those messages, with marks in place of their images, which `shown` gets in order.
  using Images = std::vector<std::shared_ptr<const Image>>;
  Result<Json> marked(Json messages, Images& shown) const;
  // Gives the request its text, tokens and tiles, from what the template wrote for them.
  Status place(const Prompt& prompt, const Images& shown, Request& request) const;

 private:
  explicit RequestImages(const Model& model) : model_(&model) {}

  const Model* model_;
  std::string mark_;
  Images opened_;
};

}  // namespace sedum
