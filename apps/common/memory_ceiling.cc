#include "common/memory_ceiling.h"

#include <fmt/format.h>

#include <algorithm>

namespace sedum {
inline namespace apps {

std::uint64_t session_bytes(const ModelInfo& model, std::size_t tokens) {
  const std::size_t blocks = (tokens + kKvBlockTokens - 1) / kKvBlockTokens;
  return model.fixed_state_bytes + blocks * kKvBlockTokens * model.state_bytes_per_token;
}

bool is_ceiling_refusal(const Exception& error) {
  return error.kind() == SEDUM_ERROR_OUT_OF_MEMORY && error.needed_ceiling() != 0;
}

Exception ceiling_too_low(std::uint64_t ceiling, std::uint64_t needed) {
  const std::uint64_t mebibytes = (needed + kMebibyte - 1) / kMebibyte;
  return {SEDUM_ERROR_OUT_OF_MEMORY,
          fmt::format("a memory ceiling of {} MiB is too low; the least that would do is {} MiB",
                      ceiling / kMebibyte, mebibytes),
          {.needed_ceiling = mebibytes * kMebibyte}};
}

Exception with_later_need(const Exception& error, std::uint64_t bytes) {
  if (!is_ceiling_refusal(error)) return error;
  return ceiling_too_low(parse<DeviceInfo>(describe_device()).memory.ceiling_bytes,
                         error.needed_ceiling() + bytes);
}

bool add_draft_if_it_fits(const Model& model, std::size_t context,
                          const std::function<Model()>& open) {
  try {
    const std::size_t without = Session(model, {.context = context}).context();
    const Model draft = open();
    if (Session(model, {.context = context}).context() < without) return false;
    model.set_draft(draft);
    return true;
  } catch (const Exception& error) {
    if (is_ceiling_refusal(error)) return false;
    throw;
  }
}

// The worst case is one large picture. The app then holds the request as a tree and as text, the
// library's parser holds it four times, and the picture's file is held up to three times.
std::uint64_t ceiling_to_read(const ModelInfo& model, std::size_t parsing_bytes) {
  return model.overhead_bytes + 3 * parsing_bytes;
}

std::uint64_t ceiling_for_unread(const ModelInfo& model, std::size_t parsing_bytes,
                                 std::uint64_t ceiling) {
  constexpr std::size_t kUsualTokens = 4096;
  constexpr std::size_t kUsualPictureBytes = 24 * kMebibyte;  // Decoded a row at a time, and tiled.
  constexpr std::size_t kBytesToTokenize = 10 * kMebibyte;
  constexpr std::size_t kBytesPerDimension = 2048 * 20;  // For the most inputs, as floats and text.
  const std::uint64_t to_read = ceiling_to_read(model, parsing_bytes);
  if (parsing_bytes < kMebibyte / 2 || ceiling >= to_read) return 0;
  return to_read + session_bytes(model, std::min(kUsualTokens, model.context_length)) +
         (model.takes_images ? kUsualPictureBytes : kBytesToTokenize) +
         model.dimensions.value_or(0) * kBytesPerDimension;
}

}  // namespace apps
}  // namespace sedum
