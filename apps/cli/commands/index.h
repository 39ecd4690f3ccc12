// What `run --index` uses of the `index` commands.
#pragma once

#include <optional>
#include <string>

#include "commands.h"
#include "sedum/results.hpp"

namespace sedum::cli {

// The index that `run` answers from, if it has one.
std::optional<Index> open_grounding(const RunOptions& options);

// Where a passage is from, on one line, such as "/notes/tea.md:3-9 (Brewing > Green)".
std::string cite(const SearchHit& hit);

}  // namespace sedum::cli
