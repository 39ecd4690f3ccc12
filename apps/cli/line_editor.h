#pragma once

#include <memory>
#include <optional>
#include <string>

namespace sedum::cli {

// Reads lines from the terminal, with editing and history where libedit is installed and with only
// the terminal's own editing elsewhere. Nothing that is typed is saved to disk.
class LineEditor {
 public:
  LineEditor();
  ~LineEditor();

  // A line without its newline. Nothing at the end of input, or if a signal came first.
  std::optional<std::string> read(const std::string& prompt);

 private:
  class Libedit;
  std::unique_ptr<Libedit> libedit_;
};

}  // namespace sedum::cli
