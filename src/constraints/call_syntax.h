// How each family spells a tool call. This is the one definition: calls are read, constrained and
// written back into prompts from it.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/chat_messages.h"

namespace sedum {

// How a call's arguments stand for a JSON object.
struct Notation {
  std::string_view end = "}";  // Of the arguments.
  std::string_view assign;     // Follows an argument's bare name. Empty if names are quoted.
  std::string_view comma = ", ";
  std::string_view colon = ": ";
  std::array<std::string_view, 2> quotes = {"\""};
  bool has_escapes = true;
  bool has_bare_keys = false;    // In nested objects too.
  bool has_python_words = true;  // True, False and None, besides JSON's.
  bool is_sorted = false;        // The model has learned to write keys in alphabetical order.
  // Each argument is "<parameter=NAME>\nVALUE\n</parameter>\n", where a string has no quotes.
  bool is_tagged = false;
};

inline constexpr std::string_view kParameterOpen = "<parameter=";
inline constexpr std::string_view kParameterClose = "\n</parameter>";

// open before_name NAME after_name ARGUMENTS (between NAME after_name ARGUMENTS)* close
struct CallSyntax {
  std::string_view name;
  std::string_view open;
  std::string_view other_open;  // Some models write this in its place.
  std::string_view before_name;
  std::string_view after_name;
  Notation notation;
  std::string_view between;  // Empty unless the calls make a list.
  std::string_view close;
  bool repeats = false;        // Otherwise further calls open again,
  std::string_view gap;        // after this.
  std::string_view none;       // After `open`, a list of no calls.
  std::string_view yields;     // A token that ends the turn, to wait for the results.
  bool only_at_start = false;  // `open` is ordinary text anywhere else.

  // All of its markers together, among which may be control tokens.
  std::string markup() const;
  // Those that would only be a mistake in a reply's text.
  std::vector<std::string> stray_markers() const;
};

// Those that templates have of their own.
std::span<const CallSyntax> native_syntaxes();
const CallSyntax& python_syntax();
const CallSyntax& hermes_syntax();
const CallSyntax& granite_syntax();
const CallSyntax& phi_syntax();
// For a model that Sedum itself tells about the tools.
const CallSyntax& plain_syntax();

// Calls without a name, and arguments that are not an object, are left out.
std::string write_calls(const CallSyntax& syntax, std::span<const ToolCall> calls);

// With the spaces that templates put after commas and colons.
std::string write_json(const Json& value);

}  // namespace sedum
