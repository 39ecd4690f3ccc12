// What most tests need: unwrapping results, matching errors, and a folder to write in.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "base/result.h"
#include "support/must.h"

namespace sedum {

template <typename T>
testing::AssertionResult fails_with(const Result<T>& result, ErrorKind kind,
                                    std::string_view words) {
  if (result.ok()) return testing::AssertionFailure() << "it succeeded";
  const Error& error = result.error();
  if (error.kind == kind && error.message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "it failed with kind " << static_cast<int>(error.kind) << ": " << error.message;
}

// A new folder that is removed with its contents. Its name has a space and non-ASCII letters, so
// that every test that touches a file also tests such paths.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Writes a file, making the folders above it, and returns its path.
  std::string write(std::string_view name, std::string_view content) const;
  // How many files and folders are directly inside.
  std::size_t entries() const;

 private:
  std::string path_;
};

}  // namespace sedum
