#include "server/embeddings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "server/request_body.h"

namespace sedum::server {
namespace {

constexpr std::size_t kMaxInputs = 2048;

std::vector<std::string> read_inputs(Json input) {
  if (input.is_string()) input = Json::array({std::move(input)});
  if (!input.is_array() || input.empty() || (input.size() > kMaxInputs && input[0].is_string()))
    throw ApiError::must_be("input", fmt::format("a string, or a list of 1 to {}", kMaxInputs));
  // Clients that send ids have made them with OpenAI's tokenizer, so any vector would be wrong.
  if (input[0].is_number() || input[0].is_array()) {
    throw ApiError::must_be("input",
                            "text, since token ids are not this model's; in LangChain, set "
                            "check_embedding_ctx_length=False");
  }
  std::vector<std::string> texts;
  for (Json& text : input) {
    if (!text.is_string() || text.get_ref<const std::string&>().empty())
      throw ApiError::must_be(fmt::format("input[{}]", texts.size()), "a string that is not empty");
    texts.push_back(std::move(text.get_ref<std::string&>()));
  }
  return texts;
}

Embeddings compute_embeddings(const EmbeddingRequest& asked, const Model& model,
                              const std::function<bool()>& is_abandoned) {
  EmbedOptions options = asked.options;
  options.progress = [&](const ProgressReport& /*report*/) { return !is_abandoned(); };
  try {
    return embed(model, asked.texts, options);
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_CANCELLED) throw ApiError::client_gone();
    if (error.kind() != SEDUM_ERROR_CONTEXT_FULL) throw;
    const auto message =
        reword(error, Advice::kAllowTruncation, R"(truncation with "truncate": true)");
    throw ApiError(400, message.value_or(error.what()), "context_length_exceeded", "input");
  }
}

// Not by way of Json, which would hold each value as a double and print twice its digits.
void append_vector(std::span<const float> vector, bool is_base64, std::string& text) {
  static_assert(std::endian::native == std::endian::little);
  if (is_base64) {
    const std::string_view bytes(reinterpret_cast<const char*>(vector.data()), vector.size_bytes());
    text += '"' + base64(bytes) + '"';
  } else {
    fmt::format_to(std::back_inserter(text), "[{}]", fmt::join(vector, ","));
  }
}

}  // namespace

EmbeddingRequest read_embedding_request(Json body) {
  const std::string format = take_text(body, "encoding_format");
  if (!format.empty() && format != "float" && format != "base64")
    throw ApiError::must_be("encoding_format", "float or base64");
  // OpenAI's vectors have unit length, and its clients take their dot product for a cosine.
  EmbeddingRequest request{.model = take_text(body, "model"),
                           .texts = read_inputs(take(body, "input")),
                           .options = {.prompt_name = take_text(body, "prompt_name"),
                                       .dimensions = take_count(body, "dimensions", 1).value_or(0),
                                       .truncate = take_flag(body, "truncate"),
                                       .normalize = true},
                           .wants_base64 = format == "base64"};
  body.erase("user");
  for (const auto& [key, value] : body.items()) {
    if (value.is_null()) continue;
    throw ApiError(400, fmt::format("the key `{:.60}` is not supported", key),
                   "unsupported_parameter", key.substr(0, 60));
  }
  return request;
}

ReservedText answer_embeddings(const EmbeddingRequest& asked, const OpenModel& model,
                               const std::function<bool()>& is_abandoned) {
  constexpr std::size_t kEnvelopeBytes = 1024;
  constexpr std::size_t kBytesAroundVector = 64;
  const std::size_t bytes_per_value = asked.wants_base64 ? 6 : 16;
  const std::size_t full = model.info.dimensions.value_or(0);
  const std::size_t dimensions =
      std::min(full, asked.options.dimensions == 0 ? full : asked.options.dimensions);
  const std::size_t values = asked.texts.size() * dimensions;
  const std::size_t most_bytes =
      kEnvelopeBytes + asked.texts.size() * kBytesAroundVector + values * bytes_per_value;
  // The text is not yet written while the vectors are copied out of the library, so its share
  // covers the library's copy.
  ReservedText answer{MemoryReservation(most_bytes + values * sizeof(float)), {}};

  const Embeddings vectors = compute_embeddings(asked, model.model, is_abandoned);
  const auto counts = parse<EmbeddingUsage>(vectors.usage);
  const Json usage{{"prompt_tokens", counts.tokens}, {"total_tokens", counts.tokens}};
  std::string& text = answer.text;
  text.reserve(most_bytes);
  text += fmt::format(R"({{"object":"list","model":{},"usage":{},"truncated":{},"data":[)",
                      dump(model.id), dump(usage), counts.truncated);
  for (std::size_t index = 0; index < asked.texts.size(); ++index) {
    text += fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)",
                        index == 0 ? "" : ",", index);
    append_vector(vectors[index], asked.wants_base64, text);
    text += '}';
  }
  text += "]}";
  return answer;
}

}  // namespace sedum::server
