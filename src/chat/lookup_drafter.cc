#include "chat/lookup_drafter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sedum {
namespace {

constexpr std::size_t kLongestMatch = 16;  // Longer ones are no more telling.
constexpr std::size_t kPlacesTried = 16;
// Checking one more token adds up to about this share of a step.
constexpr float kLeastChance = 0.35F;

}  // namespace

LookupDrafter::LookupDrafter(std::span<const Token> prompt) : earlier_(1) {
  for (const Token token : prompt) {
    if (is_image_token(token)) continue;
    tokens_.push_back(token);
    index_last_pair();
  }
  find_match();
}

// 2, 3 to 4, 5 to 8, and more.
std::size_t LookupDrafter::class_of(std::size_t match_length) {
  return std::bit_width(std::min(match_length, kLongestMatch) - 1) - 1;
}

void LookupDrafter::index_last_pair() {
  const std::size_t end = tokens_.size();
  earlier_.push_back(0);
  if (end < 2) return;
  const auto pair = static_cast<std::uint64_t>(tokens_[end - 2]) << 32 | tokens_[end - 1];
  earlier_.back() = std::exchange(latest_[pair], end);
}

void LookupDrafter::find_match() {
  const std::size_t end = tokens_.size();
  std::size_t place = earlier_[end];
  for (std::size_t tried = 0; place != 0 && tried < kPlacesTried;
       ++tried, place = earlier_[place]) {
    std::size_t length = 2;
    while (length < std::min(place, kLongestMatch) &&
           tokens_[place - length - 1] == tokens_[end - length - 1]) {
      ++length;
    }
    if (length <= match_length_) continue;
    match_length_ = length;
    source_ = place;
  }
}

void LookupDrafter::add(Token token) {
  if (match_length_ > 0) {
    const bool hit = tokens_[source_++] == token;
    records_[class_of(match_length_)].add(hit);
    match_length_ = hit ? match_length_ + 1 : 0;
  }
  tokens_.push_back(token);
  index_last_pair();
  find_match();
}

std::vector<Token> LookupDrafter::draft(const DraftRequest& request) {
  std::vector<Token> drafted;
  float chance = 1;
  while (match_length_ > 0 && drafted.size() < request.most) {
    chance *= records_[class_of(match_length_ + drafted.size())].chance();
    if (chance < kLeastChance) break;
    // Text that repeats with a short period runs on into its own draft.
    const std::size_t from = source_ + drafted.size();
    drafted.push_back(from < tokens_.size() ? tokens_[from]
                                            : Token{drafted[from - tokens_.size()]});
  }
  return drafted;
}

}  // namespace sedum
