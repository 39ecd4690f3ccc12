#include "chat/request_images.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

namespace sedum {
namespace {

bool is_part(const Json& part, std::string_view type) {
  return part.contains("type") && part["type"] == type;
}

// OpenAI's is an object, but some clients send the URL alone.
Result<std::shared_ptr<const Image>> open_image(const Json& part) {
  const Json* url = part.contains("image_url") ? &part["image_url"] : &part;
  if (url->contains("url")) url = &(*url)["url"];
  if (url->is_string()) return Image::of_url(url->get_ref<const std::string&>());
  return fail(ErrorKind::kInvalidArgument, R"(an image needs {{"image_url": {{"url": "..."}}}})");
}

Error not_shown(std::size_t images) {
  return fail(ErrorKind::kInvalidArgument,
              "the chat template does not show each of the {} images once; put them in the user's "
              "messages",
              images);
}

// Writes each image's markup in place of its placeholder.
Result<Prompt> with_markup(const Prompt& prompt, std::string_view placeholder,
                           std::span<const Tiling::Layout> layouts) {
  const std::string& text = prompt.text();
  Prompt expanded;
  std::size_t done = 0;
  std::size_t count = 0;
  for (std::size_t at = text.find(placeholder); at != text.npos;
       at = text.find(placeholder, at + 1)) {
    if (prompt.has_content({at, at + placeholder.size()})) continue;
    if (count == layouts.size()) return not_shown(layouts.size());
    expanded.append(prompt, {done, at});
    expanded.append(Prompt::Kind::kMarkup, layouts[count++].markup);
    done = at + placeholder.size();
  }
  if (count < layouts.size()) return not_shown(layouts.size());
  expanded.append(prompt, {done, text.size()});
  return expanded;
}

}  // namespace

bool has_image(const Json& message) {
  if (!message.contains("content") || !message["content"].is_array()) return false;
  return std::any_of(message["content"].begin(), message["content"].end(),
                     [](const Json& part) { return is_part(part, "image_url"); });
}

Result<RequestImages> RequestImages::open(Json& messages, const Model& model) {
  RequestImages images(model);
  if (model.image_processor() == nullptr || !messages.is_array()) return images;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (!has_image(messages[index])) continue;
    for (Json& part : messages[index]["content"]) {
      if (!is_part(part, "image_url")) continue;
      if (images.opened_.size() == kMaxRequestImages) {
        return fail(ErrorKind::kInvalidArgument, "a request may have up to {} images",
                    kMaxRequestImages);
      }
      Result<std::shared_ptr<const Image>> image = open_image(part);
      if (!image.ok()) return about(formatted("messages[{}]", index), image.error());
      part["image_url"] = (*image)->url();
      images.opened_.push_back(*std::move(image));
    }
  }
  std::random_device random;
  images.mark_ = formatted("image{:08x}{:08x}{:08x}", random(), random(), random());
  return images;
}

Result<Json> RequestImages::marked(Json messages, Images& shown) const {
  for (Json& message : messages) {
    if (!has_image(message)) continue;
    // Parts of text are later joined by line breaks, so a mark shares a part with its neighbours.
    Json parts = Json::array();
    bool follows_image = false;
    for (Json& part : message["content"]) {
      const bool is_image = is_part(part, "image_url");
      if (is_image) {
        SEDUM_ASSIGN(shown.emplace_back(), open_image(part));
        part = {{"type", "text"}, {"text", mark_}};
      }
      const auto is_text = [](const Json& each) {
        return is_part(each, "text") && each.contains("text") && each["text"].is_string();
      };
      if ((is_image || follows_image) && !parts.empty() && is_text(parts.back()) && is_text(part)) {
        parts.back()["text"].get_ref<std::string&>() += part["text"].get<std::string>();
      } else {
        parts.push_back(std::move(part));
      }
      follows_image = is_image;
    }
    message["content"] = std::move(parts);
  }
  return messages;
}

Status RequestImages::place(const Prompt& prompt, const Images& shown, Request& request) const {
  if (model_->image_processor() == nullptr)
    return fail(ErrorKind::kInternal, "the model has no tower");
  const ImageProcessor& vision = *model_->image_processor();
  std::vector<Tiling::Layout> layouts;
  std::vector<PlacedTile> tiles;
  for (const std::shared_ptr<const Image>& image : shown) {
    std::size_t first_row = 0;
    for (const Grid grid : layouts.emplace_back(vision.tiling().lay_out(image->size())).tiles) {
      tiles.push_back({.rows = vision.rows_of(grid), .first_row = first_row, .image = image});
      first_row += tiles.back().rows;
    }
  }
  SEDUM_ASSIGN(const Prompt expanded, with_markup(prompt, vision.tiling().placeholder(), layouts));
  SEDUM_ASSIGN(const std::vector<Token> tokens, model_->tokenizer().encode(expanded));
  if (std::cmp_not_equal(std::ranges::count(tokens, vision.image_token()), tiles.size()))
    return not_shown(shown.size());

  request.tokens.clear();
  auto tile = tiles.begin();
  for (const Token token : tokens) {
    if (token != vision.image_token()) {
      request.tokens.push_back(token);
      continue;
    }
    tile->position = request.tokens.size();
    for (std::size_t row = 0; row < tile->rows; ++row) request.tokens.push_back(tile->token(row));
    ++tile;
  }
  request.text = expanded.text();
  request.tiles = std::move(tiles);
  return {};
}

}  // namespace sedum
