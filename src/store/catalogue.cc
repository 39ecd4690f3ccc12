#include "store/catalogue.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

#include "base/ascii.h"

namespace sedum::store {
namespace {

constexpr std::string_view kCatalogueText =
#include "catalogue.inc"
    ;

const Json* entry_with(const char* key, std::string_view value) {
  for (const Json& entry : catalogue()) {
    if (lower_case(entry[key].get<std::string>()) == lower_case(value)) return &entry;
  }
  return nullptr;
}

// Levenshtein distance, computed one row at a time.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> edits(to.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = edits[0]++;
    for (std::size_t index = 0; index < to.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == to[index] ? 0 : 1);
      diagonal = edits[index + 1];
      edits[index + 1] = std::min({replaced, diagonal + 1, edits[index] + 1});
    }
  }
  return edits.back();
}

}  // namespace

const Json& catalogue() {
  static const Json kEntries = parse_trusted_json(kCatalogueText);
  return kEntries;
}

const Json* catalogue_entry_named(std::string_view name) { return entry_with("name", name); }
const Json* catalogue_entry_for(std::string_view repository) {
  return entry_with("repository", repository);
}

std::optional<std::string> nearest_catalogue_name(std::string_view name) {
  constexpr std::size_t kLongestName = 40;
  if (name.size() > kLongestName) return std::nullopt;
  const std::string typed = lower_case(name);
  std::optional<std::string> nearest;
  std::size_t fewest = typed.size() / 2;
  for (const Json& entry : catalogue()) {
    const std::string known = entry["name"];
    // A family's name alone suggests its first size.
    const std::size_t edits = std::min(edit_distance(typed, known),
                                       edit_distance(typed, known.substr(0, known.find(':'))));
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = known;
  }
  return nearest;
}

}  // namespace sedum::store
