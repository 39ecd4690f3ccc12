#include "constraints/argument_reader.h"

#include <utility>

namespace sedum {
namespace {

using Spelling = std::pair<std::string_view, std::string_view>;  // And its JSON.

constexpr Spelling kJsonWords[] = {{"true", "true"}, {"false", "false"}, {"null", "null"}};
constexpr Spelling kPythonWords[] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
constexpr Spelling kEscapes[] = {{R"(\\)", R"(\\)"}, {R"(\")", R"(\")"},  {R"(\')", "'"},
                                 {R"(\/)", "/"},     {R"(\n)", R"(\n)"},  {R"(\t)", R"(\t)"},
                                 {R"(\r)", R"(\r)"}, {R"(\b)", R"(\b)"},  {R"(\f)", R"(\f)"},
                                 {R"(\u)", R"(\u)"}, {R"(\x)", R"(\u00)"}};

// So that the arguments can be parsed again, inside a reply or a later request.
constexpr std::size_t kMaxBrackets = 64;

std::string escaped(char byte) {
  constexpr std::string_view kSpecial = "\"\\\n\t\r\b\f";
  constexpr std::string_view kLetters = "\"\\ntrbf";
  if (const std::size_t index = kSpecial.find(byte); index != std::string_view::npos) {
    return {'\\', kLetters[index]};
  }
  const auto code = static_cast<std::uint8_t>(byte);
  return code < 0x20 || code == 0x7F ? formatted("\\u{:04x}", code) : std::string(1, byte);
}

}  // namespace

// Collects the steps from one reader on one byte.
class ArgumentReader::Offers {
 public:
  Offers(const ArgumentReader& from, char byte, std::vector<Step>& steps)
      : from_(from), byte_(byte), steps_(steps) {}

  char byte() const { return byte_; }

  // The byte alone.
  ArgumentReader& take(std::string json, Place next) {
    ArgumentReader& reader = steps_.emplace_back(Step{from_, std::move(json)}).reader;
    reader.place_ = next;
    reader.is_decisive_ = false;
    return reader;
  }

  // A marker, if the byte starts it.
  ArgumentReader* marker(Spelling spelling, Place next) {
    if (!spelling.first.starts_with(byte_)) return nullptr;
    ArgumentReader& reader = take(std::string(spelling.second), next);
    reader.expected_ = spelling.first.substr(1);
    return &reader;
  }

  ArgumentReader* decisive_marker(Spelling spelling, Place next) {
    ArgumentReader* reader = marker(spelling, next);
    if (reader == nullptr) return nullptr;
    reader->is_decisive_ = true;
    steps_.back().decides = reader->expected_.empty();
    return reader;
  }

 private:
  const ArgumentReader& from_;
  char byte_;
  std::vector<Step>& steps_;
};

void ArgumentReader::read(char byte, std::vector<Step>& steps) const {
  Offers offers(*this, byte, steps);
  if (!expected_.empty()) {
    is_decisive_ ? offers.decisive_marker({expected_, ""}, place_)
                 : offers.marker({expected_, ""}, place_);
    return;
  }
  switch (place_) {
    case Place::kKey:
    case Place::kNextTag:
      return read_key(offers);
    case Place::kBareKey:
      return read_bare_key(offers);
    case Place::kColon:
      offers.marker({notation_->colon, ": "}, Place::kValue);
      return;
    case Place::kValue:
      return read_value(offers);
    case Place::kNumber:
      if (std::string_view("0123456789.eE+-").find(byte) == std::string_view::npos) {
        return read_after_value(offers);
      }
      offers.take({byte}, Place::kNumber);
      return;
    case Place::kString:
      return read_string(offers);
    case Place::kAfterValue:
      return read_after_value(offers);
    case Place::kTagOpened:
      // Only the schema can say whether 12 is a number or a string.
      offers.marker({"\n", ""}, Place::kValue);
      if (ArgumentReader* string = offers.marker({"\n", "\""}, Place::kString)) {
        string->quote_ = kParameterClose.substr(1);
        string->quote_seen_ = 0;
        string->after_string_ = Place::kTagClosed;
      }
      return;
    case Place::kTagClosed:
      offers.marker({"\n", ""}, Place::kNextTag);
      return;
    case Place::kDone:
      return;
  }
}

void ArgumentReader::read_key(Offers& offers) const {
  offer_bracket_end(offers);
  if (is_in_tag()) {
    offers.marker({kParameterOpen, place_ == Place::kNextTag ? ", \"" : "\""}, Place::kBareKey);
  } else if (brackets_.size() == 1 ? !notation_->assign.empty() : notation_->has_bare_keys) {
    if (offers.byte() == (brackets_.size() == 1 ? notation_->end[0] : '}')) return;
    offers.take('"' + escaped(offers.byte()), Place::kBareKey);
  } else {
    offer_quotes(offers, Place::kColon);
  }
}

void ArgumentReader::read_bare_key(Offers& offers) const {
  offers.decisive_marker({notation_->assign, "\": "},
                         is_in_tag() ? Place::kTagOpened : Place::kValue);
  offers.take(escaped(offers.byte()), Place::kBareKey);
}

void ArgumentReader::read_value(Offers& offers) const {
  const char byte = offers.byte();
  if (brackets_.back() == '[') offer_bracket_end(offers);
  if (!is_in_tag()) offer_quotes(offers, Place::kAfterValue);
  if ((byte == '{' || byte == '[') && brackets_.size() < kMaxBrackets) {
    offers.take({byte}, byte == '{' ? Place::kKey : Place::kValue).brackets_ += byte;
  }
  if (byte == '-' || (byte >= '0' && byte <= '9')) offers.take({byte}, Place::kNumber);
  for (const Spelling& word : kJsonWords) offers.marker(word, Place::kAfterValue);
  if (!notation_->has_python_words) return;
  for (const Spelling& word : kPythonWords) offers.marker(word, Place::kAfterValue);
}

void ArgumentReader::read_string(Offers& offers) const {
  const char byte = offers.byte();
  const bool is_bare = after_string_ == Place::kTagClosed;
  if (is_bare) offers.decisive_marker({kParameterClose, "\""}, after_string_);
  quote_.size() > 1 ? offers.decisive_marker({quote_, "\""}, after_string_)
                    : offers.marker({quote_, "\""}, after_string_);
  if (notation_->has_escapes && !is_bare) {
    for (const Spelling& escape : kEscapes) offers.decisive_marker(escape, Place::kString);
  }
  // Where the schema wants more, a closing quote is refused. As text it would mislead the model.
  const std::size_t seen = byte == quote_[quote_seen_] ? quote_seen_ + 1 : byte == quote_[0];
  if (seen < quote_.size()) offers.take(escaped(byte), Place::kString).quote_seen_ = seen;
}

void ArgumentReader::read_after_value(Offers& offers) const {
  if (is_in_tag()) {
    offers.decisive_marker({kParameterClose, ""}, Place::kTagClosed);
    offers.decisive_marker({kParameterClose.substr(1), ""}, Place::kTagClosed);
    return;
  }
  offers.marker({notation_->comma, ", "}, brackets_.back() == '{' ? Place::kKey : Place::kValue);
  offer_bracket_end(offers);
}

void ArgumentReader::offer_quotes(Offers& offers, Place after) const {
  for (const std::string_view quote : notation_->quotes) {
    ArgumentReader* string = offers.marker({quote, "\""}, Place::kString);
    if (string == nullptr) continue;
    string->quote_ = quote;
    string->quote_seen_ = 0;
    string->after_string_ = after;
  }
}

void ArgumentReader::offer_bracket_end(Offers& offers) const {
  const bool is_last = brackets_.size() == 1;
  const std::string_view json = brackets_.back() == '{' ? "}" : "]";
  const Spelling end{is_last ? notation_->end : json, json};
  const Place next = is_last ? Place::kDone : Place::kAfterValue;
  // It cannot start a bare key. In a tag, though, all that has come may yet prove to be a string.
  ArgumentReader* closed =
      notation_->is_tagged ? offers.marker(end, next) : offers.decisive_marker(end, next);
  if (closed != nullptr) closed->brackets_.pop_back();
}

}  // namespace sedum
