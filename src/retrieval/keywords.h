// Keyword search: BM25 over the postings that SQLite's FTS5 keeps.
//
// FTS5's own bm25() was rejected as too slow. It looks up the length of every passage that has any
// term, and can count a term's passages only by reading them all. Here a passage's length is
// packed into its row id, and document frequencies have their own table. A query's commonest terms,
// which weigh least, are left out once there would be too many postings to read.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "retrieval/database.h"

namespace sedum::retrieval {

// Registers the SQL function that score_keywords needs. Call it once for each connection.
Status prepare_for_postings(Database& database);

// Batches one transaction's changes and writes them in order of row id, because FTS5 starts a new
// segment whenever a row id is lower than the last.
class KeywordWriter {
 public:
  explicit KeywordWriter(Database& database) : database_(database) {}

  Status add(std::int64_t id, const std::vector<std::string>& terms);
  // `words` is how many terms the passage was added with.
  Status erase(std::int64_t id, std::int64_t words, const std::vector<std::string>& terms);
  Status flush();

 private:
  Status count(std::vector<std::string> terms, std::int64_t words, std::int64_t sign);

  Database& database_;
  std::map<std::int64_t, std::string> added_;                       // By row id.
  std::map<std::string, std::int64_t> document_frequency_changes_;  // By term.
  std::int64_t passage_change_ = 0;
  std::int64_t word_change_ = 0;
  std::size_t pending_bytes_ = 0;
};

// FTS5 only marks a row as deleted, and keeps its words, in order, until its segment is merged.
Result<bool> has_deleted_keywords(Database& database);
// Merges all segments into one without them, which takes time in proportion to the whole index.
Status drop_deleted_keywords(Database& database);

struct KeywordOptions {
  // The most postings to read, starting with the rarest term's. This many take a few milliseconds.
  std::int64_t budget = 40'000;
  bool always_read_rarest = false;  // Even if it alone is over the budget.
};

struct KeywordScores {
  std::vector<float> scores;  // For each id; zero if it has no term that was read.
  float ideal = 0;            // The score of a passage of average length with each term once.
};

Result<KeywordScores> score_keywords(Database& database, std::vector<std::string> terms,
                                     std::size_t ids, const KeywordOptions& options);

}  // namespace sedum::retrieval
