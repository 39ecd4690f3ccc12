#include "text/whitespace.h"

#include <algorithm>

namespace sedum {
namespace {

constexpr std::string_view kSpaces[] = {
    " ",      "\n",     "\t",     "\r",     "\v",     "\f",     "\u0085", "\u00A0", "\u1680",
    "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
    "\u2009", "\u200A", "\u2028", "\u2029", "\u202F", "\u205F", "\u3000"};

}  // namespace

std::size_t leading_whitespace(std::string_view text) {
  for (std::string_view rest = text;;) {
    const auto* space = std::ranges::find_if(kSpaces, [&](auto s) { return rest.starts_with(s); });
    if (space == std::end(kSpaces)) return text.size() - rest.size();
    rest.remove_prefix(space->size());
  }
}

std::size_t trailing_whitespace(std::string_view text) {
  for (std::string_view rest = text;;) {
    const auto* space = std::ranges::find_if(kSpaces, [&](auto s) { return rest.ends_with(s); });
    if (space == std::end(kSpaces)) return text.size() - rest.size();
    rest.remove_suffix(space->size());
  }
}

}  // namespace sedum
