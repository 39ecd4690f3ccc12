// Models that go by a short name. They are listed in catalogue.json, which is built in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace sedum::store {

const Json& catalogue();

// These ignore case, and give null if there is no such entry.
const Json* catalogue_entry_named(std::string_view name);
const Json* catalogue_entry_for(std::string_view repository);

// The name that was most likely meant, if any is close.
std::optional<std::string> nearest_catalogue_name(std::string_view name);

}  // namespace sedum::store
