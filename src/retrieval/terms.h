// Splits text into the terms that a keyword search matches. Terms are stored in the index, so any
// change to this splitting needs a new version of its format.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "retrieval/database.h"

namespace sedum::retrieval {

// FTS5 folds case, and stems English. It would take a whole Chinese or Thai sentence
// for one word, so in such scripts each character is a term, and so is each pair of neighbours.
class TermSplitter {
 public:
  // It must not outlast the database.
  static Result<TermSplitter> create(Database& database);

  // In order, with repeats. Their only ASCII is digits and small letters.
  Result<std::vector<std::string>> split(std::string_view given) const;

 private:
  struct Stemmer;
  explicit TermSplitter(std::shared_ptr<const Stemmer> stemmer) : stemmer_(std::move(stemmer)) {}

  Status add_words(std::string_view text, std::vector<std::string>& terms) const;

  std::shared_ptr<const Stemmer> stemmer_;
};

}  // namespace sedum::retrieval
