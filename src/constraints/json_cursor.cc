#include "constraints/json_cursor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

namespace sedum {
namespace {

using DoubleLimits = std::numeric_limits<double>;

struct SchemaNumbers {
  DigitLimits limits;
  bool has_exact_rule = false;
  bool has_long_fraction = false;

  void add(const Json& json) {
    if (json.is_number() && json != 0) {
      const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(json.get<double>()))));
      limits.whole = std::max(limits.whole, magnitude + 1);
      limits.leading_zeros = std::max(limits.leading_zeros, -magnitude);
      has_long_fraction |=
          json.is_number_float() && dump_json(json).size() > DoubleLimits::digits10;
    }
    if (!json.is_structured()) return;
    for (const char* keyword : {"exclusiveMinimum", "exclusiveMaximum", "multipleOf"}) {
      has_exact_rule |= json.contains(keyword);
    }
    for (const Json& part : json) add(part);
  }
};

}  // namespace

DigitLimits DigitLimits::of(const Json& schema) {
  SchemaNumbers numbers;
  numbers.add(schema);
  // Longer numbers are rounded when they are read: 99.999999999999999 is then no less than 100.
  if (numbers.has_exact_rule && !numbers.has_long_fraction) {
    numbers.limits.significant = DoubleLimits::digits10;
  }
  return numbers.limits;
}

JsonCursor::Verdict JsonCursor::take(char byte) {
  if (is_in_string_) return take_in_string(byte);
  last_ = byte;
  if (byte >= '0' && byte <= '9') return take_digit(byte);
  switch (byte) {
    case ' ':
    case '+':
    case '-':
      return Verdict::kFine;
    case '.':
    case 'e':
    case 'E':
      number_.part = byte == '.' ? Number::Part::kFraction : Number::Part::kExponent;
      number_.digits = 0;
      return Verdict::kFine;
    case '"':
      is_in_string_ = true;
      string_bytes_ = 0;
      return Verdict::kFine;
    case '{':
    case '[':
      brackets_ += byte;
      first_keys_.push_back(keys_.size());
      break;
    case '}':
    case ']':
      if (brackets_.empty()) return Verdict::kForbidden;
      brackets_.pop_back();
      keys_.resize(first_keys_.back());
      first_keys_.pop_back();
      break;
    default:
      break;
  }
  number_ = {};
  key_ = '\n';
  is_key_ = (byte == '{' || byte == ',') && brackets_.ends_with('{');
  is_after_comma_ = byte == ',';
  return Verdict::kFine;
}

JsonCursor::Verdict JsonCursor::take_in_string(char byte) {
  // llguidance would take a key with a \u escape for one that the schema does not list, even where
  // it spells one that the schema does. Without them, each key has only one spelling.
  if (is_escaped_ && byte == 'u' && is_key_) return Verdict::kForbidden;
  is_in_string_ = is_escaped_ || byte != '"';
  is_escaped_ = !is_escaped_ && byte == '\\';
  ++string_bytes_;
  if (!is_key_) return Verdict::kFine;
  key_ += byte;
  if (is_in_string_) return Verdict::kFine;
  if (follows_used_key()) return Verdict::kForbidden;
  keys_ += key_;
  is_key_ = false;
  return Verdict::kFine;
}

JsonCursor::Verdict JsonCursor::take_digit(char digit) {
  ++number_.digits;
  bool is_excess = false;
  if (number_.part == Number::Part::kExponent) {
    constexpr int kMostDigits = 3;
    if (number_.digits > kMostDigits) return Verdict::kExcessDigit;
    number_.exponent = 10 * number_.exponent + (digit - '0');
    // The number must stay finite as a double.
    is_excess = number_.exponent + DigitLimits().whole > DoubleLimits::max_exponent10;
  } else {
    if (digit != '0' || number_.significant > 0) ++number_.significant;
    is_excess = number_.part == Number::Part::kWhole ? number_.digits > limits_.whole
                : number_.significant == 0           ? number_.digits > limits_.leading_zeros
                                                     : number_.significant > limits_.significant;
  }
  return is_excess ? Verdict::kExcessDigit : Verdict::kFine;
}

char JsonCursor::closing_bracket() const {
  if (brackets_.empty()) return 0;
  return brackets_.back() == '{' ? '}' : ']';
}

bool JsonCursor::is_at_later_key() const { return is_key_ && is_after_comma_; }

std::string_view JsonCursor::rest_of_separator() const {
  if (is_in_string_) return "";
  return last_ == ',' ? " \"" : "\"";
}

bool JsonCursor::follows_used_key() const {
  return keys_.find(key_, first_keys_.back()) != std::string::npos;
}

}  // namespace sedum
