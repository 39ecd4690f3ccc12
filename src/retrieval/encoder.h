// What an index needs of an embedding model.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "retrieval/chunker.h"

namespace sedum {
class Executor;
}

namespace sedum::retrieval {

enum class Purpose { kDocument, kQuery };

// What goes before a text, for each purpose.
struct Prompts {
  std::string query;
  std::string document;

  bool operator==(const Prompts&) const = default;
};

// Its functions are safe from any thread.
struct Encoder {
  TokenRoom room;
  // A unit vector for each text, one after another. A text that is too long is cut.
  std::function<Result<std::vector<float>>(std::span<const std::string_view>, Purpose)> embed;
  Prompts prompts;
};

Result<Encoder> encoder_of(const std::shared_ptr<Executor>& executor);

}  // namespace sedum::retrieval
