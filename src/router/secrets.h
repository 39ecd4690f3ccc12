// Finds what must not be sent to a cloud. A shape alone is not enough, since a phone number looks
// like a timestamp and a card like an order number. So a checksum decides where there is one, and
// otherwise the words and symbols around it do.
#pragma once

#include <optional>
#include <string_view>

#include "base/text_range.h"

namespace sedum::router {

enum class SecretKind { kEmail, kPhone, kCard, kIban, kSsn, kKey, kPassword, kPin, kFile };

// As it stands in a placeholder.
std::string_view name_of(SecretKind kind);

struct Secret {
  SecretKind kind;
  TextRange range;
};

// The text is that of a PlainText. `label` is the JSON key that it is the value of, or empty.
struct SecretSearch {
  std::string_view text;
  std::string_view label;

  // The secret that starts at `place`, or that a label at `place` introduces.
  std::optional<Secret> at(std::size_t place) const;
};

// The parts of that search, each in a file of its own.
std::optional<Secret> secret_number_at(const SecretSearch& search, std::size_t place);
std::optional<Secret> labelled_secret_at(std::string_view text, std::size_t place);
// What the whole text is, if its label says so.
std::optional<SecretKind> labelled_kind(const SecretSearch& search);

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
inline bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
inline bool is_letter(char letter) { return is_upper(letter) || is_lower(letter); }
inline bool is_among(char letter, std::string_view set) { return set.find(letter) != set.npos; }

// Zero outside the text, also for an offset that has wrapped below zero.
inline char byte_at(std::string_view text, std::size_t place) {
  return place < text.size() ? text[place] : '\0';
}

// Where the run of bytes that satisfy `accepts` ends.
template <typename Predicate>
std::size_t end_of_run(std::string_view text, std::size_t place, Predicate accepts) {
  while (place < text.size() && accepts(text[place])) ++place;
  return place;
}

// `list` has a space on each side of each word.
bool is_listed(std::string_view word, std::string_view list);

}  // namespace sedum::router
