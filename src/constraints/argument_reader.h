// Translates a call's arguments from its family's notation into JSON, a byte at a time. The tool's
// schema is then checked on that JSON, so every notation gets all of JSON Schema; a grammar for
// each would have had to restate it.
//
// A byte can have several meanings, as a newline may start a closing tag or be part of a value. The
// reader offers them all, the preferred first, and its caller keeps those that the schema allows.
// It is lenient wherever the schema's own grammar is strict.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "constraints/call_syntax.h"

namespace sedum {

class ArgumentReader {
 public:
  struct Step;

  // It starts inside the object, after a "{" that the caller supplies.
  explicit ArgumentReader(const Notation* notation) : notation_(notation) {}
  ArgumentReader() = default;

  // Appends each thing that `byte` could mean.
  void read(char byte, std::vector<Step>& steps) const;

  bool is_done() const { return place_ == Place::kDone && expected_.empty(); }
  // Whether a value has ended though the JSON cannot show it yet, as a number's does not.
  bool has_closed_value() const { return place_ == Place::kTagClosed; }

 private:
  enum class Place {
    kKey,
    kBareKey,
    kColon,
    kValue,
    kNumber,
    kString,
    kAfterValue,
    kTagOpened,
    kTagClosed,
    kNextTag,
    kDone,
  };
  class Offers;

  bool is_in_tag() const { return notation_->is_tagged && brackets_.size() == 1; }
  void read_key(Offers& offers) const;
  void read_bare_key(Offers& offers) const;
  void read_value(Offers& offers) const;
  void read_string(Offers& offers) const;
  void read_after_value(Offers& offers) const;
  void offer_quotes(Offers& offers, Place after) const;
  void offer_bracket_end(Offers& offers) const;

  const Notation* notation_ = nullptr;
  Place place_ = Place::kKey;
  std::string_view expected_;  // The rest of a marker, whose JSON has been given already.
  bool is_decisive_ = false;   // Finishing that marker rules out every other meaning.
  std::string brackets_ = "{";
  std::string_view quote_;                   // What ends the string,
  std::size_t quote_seen_ = 0;               // how much of that its text ends with,
  Place after_string_ = Place::kAfterValue;  // and what follows it.
};

struct ArgumentReader::Step {
  ArgumentReader reader;
  std::string json;
  bool decides = false;
};

}  // namespace sedum
