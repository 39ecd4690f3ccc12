#include "retrieval/encoder.h"

#include <algorithm>

#include "embedding/embed.h"

namespace sedum::retrieval {
namespace {

// A longer passage blurs its vector, and fills a small model's prompt.
constexpr std::size_t kMostPassageTokens = 256;

EmbedOptions options_for(Purpose purpose) {
  return {.prompt_name = purpose == Purpose::kQuery ? "query" : "document",
          .truncate = true,
          .normalize = true};
}

}  // namespace

Result<Encoder> encoder_of(const std::shared_ptr<Executor>& executor) {
  // A text's first word may be split differently after a prompt than alone.
  constexpr std::size_t kSeamTokens = 2;
  SEDUM_ASSIGN(const std::size_t room,
               room_for_text(executor->model(), options_for(Purpose::kDocument)));

  const auto count = [executor](std::string_view text) -> Result<std::size_t> {
    SEDUM_ASSIGN(const auto tokens, executor->model().tokenizer().encode(text, {.plain = true}));
    return tokens.size();
  };
  const auto embed_texts = [executor](std::span<const std::string_view> texts,
                                      Purpose purpose) -> Result<std::vector<float>> {
    SEDUM_ASSIGN(Embeddings embeddings, embed(*executor, texts, options_for(purpose)));
    return std::move(embeddings.values);
  };
  const auto& prompts = executor->model().spec().embedding->prompts;
  return Encoder{{std::min(room - std::min(room, kSeamTokens), kMostPassageTokens), count},
                 embed_texts,
                 {prompts.at("query"), prompts.at("document")}};
}

}  // namespace sedum::retrieval
