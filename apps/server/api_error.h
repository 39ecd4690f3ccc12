// Errors as OpenAI's API gives them.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include "common/json.h"

namespace sedum::server {

class ApiError : public std::runtime_error {
 public:
  ApiError(int status, const std::string& message, std::string code = "", std::string param = "")
      : std::runtime_error(message),
        status_(status),
        code_(std::move(code)),
        param_(std::move(param)) {}

  // From the library's exceptions too, and from any other.
  static ApiError from(const std::exception& exception);
  // "`param` must be ...".
  static ApiError must_be(const std::string& param, std::string_view wanted);
  static ApiError too_large(std::size_t limit);
  static ApiError client_gone();

  int status() const { return status_; }
  const std::string& code() const { return code_; }
  Json body() const;

 private:
  int status_;
  std::string code_;
  std::string param_;
};

// The library's errors have no field for these two things, so they are read from its messages. No
// other code in the server depends on the library's wording.

// The request's parameter that is at fault, or nothing.
std::string param_at_fault(const Exception& error);

// Advice at the end of a message that would not help a client of the server as it stands.
enum class Advice { kRaiseContext, kAllowTruncation };
// The message with `instead` as the last words of that advice. Nothing if it gives other advice.
std::optional<std::string> reword(const Exception& error, Advice advice, std::string_view instead);

}  // namespace sedum::server
