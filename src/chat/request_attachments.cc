#include "chat/request_attachments.h"

#include <algorithm>
#include <random>

#include "base/build.h"
#include "media/sound.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxAttachments = 256;
// Each is decoded to learn its length. This is more than Gemma 4's whole context holds.
constexpr std::size_t kMaxSoundHours = 2;

Result<std::shared_ptr<const Attachment>> open_part(const ContentPart& part) {
  const bool is_sound = kHasSpeech && part.kind == ContentPart::Kind::kSound;
  if (part.text.empty()) {
    return fail(ErrorKind::kInvalidArgument, "{}",
                is_sound ? R"(a sound needs {"input_audio": {"data": "..."}})"
                         : R"(an image needs {"image_url": {"url": "..."}})");
  }
  std::shared_ptr<const Attachment> attachment;
  if (is_sound) {
    SEDUM_ASSIGN(attachment, Sound::of_base64(part.text));
  } else {
    SEDUM_ASSIGN(attachment, Image::of_url(part.text));
  }
  return attachment;
}

Error not_shown(std::span<const Attachment* const> attachments) {
  const bool has_sound = std::ranges::any_of(attachments, &Attachment::as_sound);
  return fail(ErrorKind::kInvalidArgument,
              "the chat template does not show each of the {} {} once; put them in the user's "
              "messages",
              attachments.size(), has_sound ? "sounds and images" : "images");
}

// The first from `start` on that the template wrote, and no message.
std::size_t find_placeholder(const Prompt& prompt, std::string_view placeholder,
                             std::size_t start) {
  std::size_t at = prompt.text().find(placeholder, start);
  while (at != std::string::npos && prompt.has_content({at, at + placeholder.size()}))
    at = prompt.text().find(placeholder, at + 1);
  return at;
}

// Writes each attachment's markup in place of its placeholder.
Result<Prompt> with_markup(const Prompt& prompt, const AttachmentProcessor& processor,
                           std::span<const Attachment* const> attachments) {
  Prompt expanded;
  std::size_t done = 0;
  for (const Attachment* attachment : attachments) {
    const std::string_view placeholder = processor.placeholder_of(*attachment);
    const std::size_t at = find_placeholder(prompt, placeholder, done);
    if (at == std::string::npos) return not_shown(attachments);
    expanded.append(prompt, {done, at});
    expanded.append(Prompt::Kind::kMarkup, processor.lay_out(*attachment).markup);
    done = at + placeholder.size();
  }
  if (find_placeholder(prompt, processor.tiling().placeholder(), done) != std::string::npos)
    return not_shown(attachments);
  expanded.append(prompt, {done, prompt.text().size()});
  return expanded;
}

}  // namespace

Result<RequestAttachments> RequestAttachments::open(std::span<const Message> messages,
                                                    const Model& model) {
  RequestAttachments all(model);
  if (model.attachment_processor() == nullptr) return all;
  std::size_t samples = 0;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    for (const ContentPart& part : messages[index].content.parts) {
      if (!part.is_attachment()) continue;
      if (all.opened_.size() == kMaxAttachments) {
        return fail(ErrorKind::kInvalidArgument, "a request may have up to {} images and sounds",
                    kMaxAttachments);
      }
      Result<std::shared_ptr<const Attachment>> attachment = open_part(part);
      if (!attachment.ok()) return about(formatted("messages[{}]", index), attachment.error());
      if (const Sound* sound = (*attachment)->as_sound()) samples += sound->length();
      if (samples > kMaxSoundHours * 3600 * kSampleRate) {
        return fail(ErrorKind::kInvalidArgument,
                    "a request's sounds may last up to {} hours in all", kMaxSoundHours);
      }
      all.opened_.emplace_back(&messages[index], *std::move(attachment));
    }
  }
  std::random_device random;
  all.mark_ = formatted("attachment{:08x}{:08x}{:08x}", random(), random(), random());
  return all;
}

Result<EncodedPrompt> RequestAttachments::encode(const Prompt& prompt,
                                                 std::span<const Message* const> shown) const {
  if (model_->attachment_processor() == nullptr)
    return fail(ErrorKind::kInternal, "the model takes no images");
  const AttachmentProcessor& processor = *model_->attachment_processor();
  std::vector<const Attachment*> attachments;
  std::vector<PlacedTile> tiles;
  for (const auto& [message, attachment] : opened_) {
    if (std::ranges::find(shown, message) == shown.end()) continue;
    attachments.push_back(attachment.get());
    std::ranges::move(processor.tiles_of(attachment), std::back_inserter(tiles));
  }
  SEDUM_ASSIGN(const Prompt expanded, with_markup(prompt, processor, attachments));
  SEDUM_ASSIGN(const std::vector<Token> tokens, model_->tokenizer().encode(expanded));

  EncodedPrompt encoded{.text = expanded.text()};
  auto tile = tiles.begin();
  for (const Token token : tokens) {
    if (!processor.stands_for_tile(token)) {
      encoded.tokens.push_back(token);
      continue;
    }
    if (tile == tiles.end() || token != processor.token_of(*tile->attachment))
      return not_shown(attachments);
    tile->position = encoded.tokens.size();
    for (std::size_t row = 0; row < tile->rows; ++row) encoded.tokens.push_back(tile->token(row));
    ++tile;
  }
  if (tile != tiles.end()) return not_shown(attachments);
  encoded.tiles = std::move(tiles);
  return encoded;
}

}  // namespace sedum
