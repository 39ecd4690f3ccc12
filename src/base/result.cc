// The one copy of fmt's implementation. Other files include only its small front end.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include "base/result.h"

namespace sedum {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

Error::Error(ErrorKind error_kind, std::string error_message)
    : kind(error_kind), message(std::move(error_message)) {}
Error::Error(const Error& other) = default;
Error::Error(Error&& other) noexcept = default;
Error& Error::operator=(const Error& other) = default;
Error& Error::operator=(Error&& other) noexcept = default;
Error::~Error() = default;

Error about(const std::string& subject, Error error) {
  error.message = subject + ": " + error.message;
  return error;
}

}  // namespace sedum
