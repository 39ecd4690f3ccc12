#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "commands.h"
#include "common/memory_ceiling.h"
#include "input.h"
#include "loading.h"
#include "output.h"
#include "progress.h"

namespace sedum::cli {
namespace {

// An empty line is a text too, so that lines and vectors stay in step.
std::vector<std::string> read_lines(MemoryReservation& reservation) {
  // Its string in a vector that may be half empty, that string's block, and the views of it.
  constexpr std::size_t kBytesPerLine = 128;
  std::string input = clean_text(read_standard_input(), "standard input");
  const std::size_t held = input.size() + kBytesPerLine * std::ranges::count(input, '\n');
  reservation.resize(input.size() + held);
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < input.size(); start += lines.back().size() + 1) {
    lines.push_back(input.substr(start, input.find('\n', start) - start));
  }
  std::string().swap(input);
  reservation.resize(held);
  return lines;
}

Model load_embedder(const EmbedCommand& options, const std::vector<std::string>& texts) {
  try {
    return load_model(options.model).model;
  } catch (const Exception& error) {
    // Three copies of a vector of 1,024 floats, and the tokens of a text.
    constexpr std::size_t kBytesPerText = 16 << 10;
    constexpr std::size_t kBytesToTokenize = 80;
    constexpr std::size_t kMostBytesTokenized = 128 << 10;
    const std::size_t longest = std::ranges::max(texts | std::views::transform(&std::string::size));
    throw with_later_need(error, kBytesPerText * texts.size() +
                                     kBytesToTokenize * std::min(longest, kMostBytesTokenized));
  }
}

Embeddings embed_all(const Model& model, const std::vector<std::string>& texts,
                     const EmbedCommand& options) {
  Embeddings result;
  try {
    with_progress([&](const ProgressCallback& progress) {
      result = embed(model, texts,
                     {.prompt_name = options.prompt_name,
                      .prompt = options.prompt.value_or(""),
                      .dimensions = options.dimensions,
                      .truncate = options.truncate,
                      .normalize = options.normalize,
                      .progress = progress});
    });
  } catch (const Exception& error) {
    if (error.kind() != SEDUM_ERROR_CONTEXT_FULL || options.truncate) throw;
    throw Failure("{} (--truncate)", error.what());
  }
  return result;
}

}  // namespace

void embed_texts(const EmbedCommand& options) {
  require_utf8(options.prompt.value_or(""), "--prompt");
  for (const std::string& text : options.texts) require_utf8(text, "an argument");
  set_memory_ceiling(options.model.memory);
  MemoryReservation reservation;
  const std::vector<std::string> texts =
      options.texts.empty() ? read_lines(reservation) : options.texts;
  if (texts.empty()) throw UsageError("there is no text; give some as arguments, or pipe lines in");

  const Embeddings vectors = embed_all(load_embedder(options, texts), texts, options);
  // Through a JSON library, each float would be written with a double's 17 digits.
  if (options.json) print(R"({"embeddings":[)");
  for (std::size_t row = 0; row < texts.size(); ++row) {
    print(options.json ? fmt::format("{}[{}]", row == 0 ? "" : ",", fmt::join(vectors[row], ","))
                       : fmt::format("{}\n", fmt::join(vectors[row], " ")));
  }
  if (options.json) return print(fmt::format("],\"usage\":{}}}\n", vectors.usage));
  if (const std::size_t cut = parse<EmbeddingUsage>(vectors.usage).truncated; cut > 0) {
    print_note(fmt::format("{} of {} texts were cut to fit the model.\n", cut, texts.size()));
  }
}

}  // namespace sedum::cli
