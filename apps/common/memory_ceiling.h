// Explaining a memory ceiling that is too low.
//
// The library's refusal names the least ceiling for the one call that it refused. A user who raised
// the ceiling to that would often be refused again at the next step, so the apps raise the figure
// by what they know that they will need later.
#pragma once

#include <functional>

#include "sedum/results.hpp"

namespace sedum {
inline namespace apps {

inline constexpr std::size_t kMebibyte = 1 << 20;
// The part of a ceiling that the library sets aside for code and stacks, less the small
// reservations that it includes.
inline constexpr std::size_t kSetAsideBytes = 11 * kMebibyte;
inline constexpr std::size_t kKvBlockTokens = 64;  // A KV cache grows in steps of this.

// Text that counts against the ceiling for as long as it is held.
struct ReservedText {
  MemoryReservation reservation;
  std::string text;
};

// The memory of a session that holds this many tokens.
std::uint64_t session_bytes(const ModelInfo& model, std::size_t tokens);

// False for any other error, and when it is the system that is out of memory.
bool is_ceiling_refusal(const Exception& error);
// In the library's own words.
Exception ceiling_too_low(std::uint64_t ceiling, std::uint64_t needed);
// Raises a refusal's figure by `bytes`. Any other error is returned as it is.
Exception with_later_need(const Exception& error, std::uint64_t bytes);

// Opens a draft for the model, unless the ceiling would then leave its sessions less context.
// `context` is what they ask for. Gives whether there was room.
bool add_draft_if_it_fits(const Model& model, std::size_t context,
                          const std::function<Model()>& open);

// The ceiling under which a request can be read: the app parses it and writes it out again, and the
// library then parses that and opens its images. `parsing_bytes` is as JsonTextSize gives it.
std::uint64_t ceiling_to_read(const ModelInfo& model, std::size_t parsing_bytes);

// If a request may have been refused for its size, then nothing is known yet of its tokens or its
// pictures. This gives a ceiling that leaves room for ordinary ones, and otherwise zero.
std::uint64_t ceiling_for_unread(const ModelInfo& model, std::size_t parsing_bytes,
                                 std::uint64_t ceiling);

}  // namespace apps
}  // namespace sedum
