#include "common/cues.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace sedum {
inline namespace apps {
namespace {

constexpr std::size_t kLineCharacters = 42;
constexpr double kLongestSeconds = 7;
constexpr double kPauseSeconds = 1;  // One this long clears the screen.
constexpr double kShortestSeconds = 0.04;

// What is never broken across lines. It has the space before it, if there is one.
struct Unit {
  std::string_view text;
  double start;
  double end;
};
using Units = std::span<const Unit>;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

// Text that has no times of its own is cut at spaces, or else at a line's length, and shares out
// the time by its bytes.
void add_units(const Unit& whole, std::vector<Unit>& units) {
  const std::string_view text = whole.text;
  const auto time_at = [&](std::size_t byte) {
    return std::lerp(whole.start, whole.end,
                     static_cast<double>(byte) / static_cast<double>(text.size()));
  };
  for (std::size_t first = 0, end = 0; first < text.size(); first = end) {
    std::size_t count = 1;
    for (end = first + 1; end < text.size() && text[end] != ' '; ++end) {
      if (starts_character(text[end]) && ++count > kLineCharacters) break;
    }
    const double start = time_at(first);
    units.push_back(
        {text.substr(first, end - first), start, std::min(time_at(end), start + kLongestSeconds)});
  }
}

std::vector<Unit> units_of(std::string_view text, const Segment& segment) {
  std::vector<Unit> units;
  if (!segment.words) add_units({text, segment.start, segment.end}, units);
  for (std::size_t index = 0; segment.words && index < segment.words->size(); ++index) {
    const TimedWord& word = (*segment.words)[index];
    const std::size_t size =
        index + 1 == segment.words->size()
            ? text.size()
            : std::min(text.find_first_not_of(' '), text.size()) + word.word.size();
    add_units({text.substr(0, size), word.start, word.end}, units);
    text.remove_prefix(std::min(size, text.size()));
  }
  return units;
}

std::string line_of(Units units) {
  std::string line;
  for (const Unit& unit : units) line += unit.text;
  return line.erase(0, line.find_first_not_of(' '));
}

bool ends_clause(const Unit& unit) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{",", ".", "?", "!", ";", ":", "。", "，", "、"},
      [&](std::string_view mark) { return unit.text.ends_with(mark); });
}

// The most even, but rather after a clause. Empty if they do not fit.
std::vector<std::string> lines_of(Units units) {
  constexpr std::size_t kWorthOfClause = 6;  // In characters.
  std::vector<std::string> best{line_of(units)};
  if (characters_in(best[0]) <= kLineCharacters) return best;
  best.clear();
  std::size_t least = SIZE_MAX;
  for (std::size_t cut = 1; cut < units.size(); ++cut) {
    std::vector<std::string> lines{line_of(units.first(cut)), line_of(units.subspan(cut))};
    const std::size_t longer = std::max(characters_in(lines[0]), characters_in(lines[1]));
    const std::size_t cost = longer + (ends_clause(units[cut - 1]) ? 0 : kWorthOfClause);
    if (longer > kLineCharacters || cost >= least) continue;
    least = cost;
    best = std::move(lines);
  }
  return best;
}

// Where each cue ends, for the first unit that it could start with. Of all the ways to cut, this
// takes few and even cues that end with clauses or at pauses. Filling each in turn would leave
// single words over.
std::vector<std::size_t> best_ends(Units units) {
  std::vector<std::size_t> ends(units.size());
  std::vector<double> costs(units.size() + 1);
  for (std::size_t first = units.size(); first-- > 0;) {
    costs[first] = INFINITY;
    for (std::size_t end = first + 1; end <= units.size(); ++end) {
      const Units own = units.subspan(first, end - first);
      const bool is_too_long = own.back().end - own.front().start > kLongestSeconds;
      if (own.size() > 1 && (is_too_long || lines_of(own).empty())) break;
      const double pause = end == units.size() ? kPauseSeconds : units[end].start - own.back().end;
      const double unfilled =
          1 - static_cast<double>(characters_in(line_of(own))) / (2 * kLineCharacters);
      const bool is_break = ends_clause(own.back()) || pause >= kPauseSeconds / 3;
      const double cost = costs[end] + 0.2 + unfilled * unfilled + (is_break ? 0 : 0.6);
      if (cost < costs[first]) ends[first] = end;
      costs[first] = std::min(costs[first], cost);
      if (pause >= kPauseSeconds) break;
    }
  }
  return ends;
}

}  // namespace

std::vector<Cue> cues_of(const Segment& segment) {
  std::string text = segment.text;
  std::ranges::replace_if(text, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  const std::vector<Unit> units = units_of(text, segment);
  const std::vector<std::size_t> ends = best_ends(units);
  std::vector<Cue> cues;
  for (std::size_t first = 0; first < units.size(); first = ends[first]) {
    const Units own = Units(units).subspan(first, ends[first] - first);
    const double start = own.front().start;
    Cue cue{start, std::max(own.back().end, start + kShortestSeconds), lines_of(own)};
    std::erase(cue.lines, "");
    if (!cue.lines.empty()) cues.push_back(std::move(cue));
  }
  return cues;
}

}  // namespace apps
}  // namespace sedum
