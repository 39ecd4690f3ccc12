// The one copy of fmt's implementation. Other files include only its small front end.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include "base/result.h"

namespace sedum {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace sedum
