// How a model lays a picture or a sound out in a prompt: which tiles it is cut into, and which
// tokens stand for them. A sound's tiles are its clips. It computes nothing; an AttachmentEncoder
// does that.
#pragma once

#include <memory>
#include <span>

#include "base/token.h"
#include "media/attachment.h"
#include "media/tiling.h"
#include "nn/model_spec.h"
#include "text/tokenizer.h"

namespace sedum {

// A run of a conversation's tokens that stands for one tile of an attachment.
struct PlacedTile {
  std::size_t position;
  std::size_t rows;       // Fewer than the grid has, if the conversation was cut inside it.
  std::size_t first_row;  // Among all the rows of its attachment.
  Grid grid;              // In tokens.
  std::shared_ptr<const Attachment> attachment;

  std::size_t end() const { return position + rows; }
  // It spells part of the attachment's digest, so whatever compares tokens also compares those.
  Token token(std::size_t row) const;
};

// In both of these, `tiles` are in order. The first gives null if there is none.
const PlacedTile* tile_at(std::span<const PlacedTile> tiles, std::size_t position);
// Qwen's M-RoPE: a tile's tokens have its rows and columns for positions, and the text after it
// goes on from its longer side.
Coordinates coordinates_at(std::span<const PlacedTile> tiles, std::size_t position);

class AttachmentProcessor {
 public:
  static Result<std::unique_ptr<AttachmentProcessor>> create(const ModelSpec& spec,
                                                             std::string_view config_json,
                                                             const Tokenizer& tokenizer);

  const Tiling& tiling() const { return tiling_; }
  bool takes_sound() const { return sound_token_.has_value(); }

  // What the chat template writes for it.
  std::string_view placeholder_of(const Attachment& attachment) const;
  // The tokenizer's own, of which the prompt has one for each tile until they are placed.
  Token token_of(const Attachment& attachment) const {
    return attachment.as_image() != nullptr ? image_token_ : *sound_token_;
  }
  bool stands_for_tile(Token token) const { return token == image_token_ || token == sound_token_; }

  // Its grids are those that the tower takes.
  Tiling::Layout lay_out(const Attachment& attachment) const;
  // In the decoder's tokens.
  Grid tokens_of(const Attachment& attachment, Grid tile) const;
  std::size_t rows_of(const Attachment& attachment) const;
  // Their positions are left at zero.
  std::vector<PlacedTile> tiles_of(const std::shared_ptr<const Attachment>& attachment) const;

 private:
  AttachmentProcessor(const ModelSpec& spec, Tiling tiling, Token image_token)
      : settings_(spec), tiling_(std::move(tiling)), image_token_(image_token) {}

  TaskSettings settings_;
  Tiling tiling_;
  Token image_token_;
  std::optional<Token> sound_token_;
};

}  // namespace sedum
