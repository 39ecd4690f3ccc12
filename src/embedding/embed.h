// Texts to vectors, as the model's own sentence-transformers pipeline makes them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "platform/reservation.h"
#include "runtime/executor.h"

namespace sedum {

// As in sedum_embed_options.
struct EmbedOptions {
  std::string prompt_name;
  std::string prompt;
  std::size_t dimensions = 0;
  bool truncate = false;
  bool normalize = false;
  Progress progress;
};

struct Embeddings {
  Reservation room;
  std::size_t dimensions = 0;
  std::vector<float> values;  // A row for each text.
  std::size_t tokens = 0;
  std::size_t truncated = 0;  // Texts.
};

// How many tokens a text can have, beside this prompt and the special tokens. Like embed(), it
// refuses a model of any other kind.
Result<std::size_t> room_for_text(const Model& model, const EmbedOptions& options);
// Safe from any thread.
Result<Embeddings> embed(Executor& executor, std::span<const std::string_view> texts,
                         const EmbedOptions& options);

}  // namespace sedum
