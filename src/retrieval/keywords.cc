#include "retrieval/keywords.h"

#include <sqlite3.h>

#include <algorithm>
#include <cmath>

namespace sedum::retrieval {
namespace {

// BM25's k1 and b, at their customary values.
constexpr float kBm25K1 = 1.2F;
constexpr float kBm25B = 0.75F;
constexpr std::int64_t kLengthsPerId = 1024;
constexpr std::size_t kMapEntryBytes = 96;

std::int64_t row_id(std::int64_t id, std::int64_t words) {
  return id * kLengthsPerId + std::min(words, kLengthsPerId - 1);
}

std::vector<std::string> distinct(std::vector<std::string> terms) {
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

class Bm25 {
 public:
  Bm25(std::int64_t passages, std::int64_t words)
      : passages_(static_cast<float>(passages)),
        average_length_(std::max(1.0F, static_cast<float>(words) / std::max(1.0F, passages_))) {}

  float idf(std::int64_t document_frequency) const {
    const auto count = static_cast<float>(document_frequency);
    return std::log(1 + (passages_ - count + 0.5F) / (count + 0.5F));
  }

  float term_weight(float frequency, std::int64_t length) const {
    const float relative = static_cast<float>(length) / average_length_;
    return frequency * (kBm25K1 + 1) / (frequency + kBm25K1 * (1 - kBm25B + kBm25B * relative));
  }

 private:
  float passages_;
  float average_length_;
};

// A term's postings are read inside FTS5, by an auxiliary function. Returning a row of SQL for each
// would cost several times as much. The callback runs inside SQLite, so it must not throw.
using TakePosting = std::function<void(std::int64_t row_id, int frequency)>;
constexpr const char* kCallbackPointerType = "sedum_take_posting";

int visit_posting(const Fts5ExtensionApi* api, Fts5Context* row, void* take) {
  Fts5PhraseIter occurrence;
  int column = -1;
  int offset = 0;
  const int code = api->xPhraseFirst(row, 0, &occurrence, &column, &offset);
  if (code != SQLITE_OK) return code;
  int frequency = 0;
  for (; column >= 0; api->xPhraseNext(row, &occurrence, &column, &offset)) ++frequency;
  (*static_cast<TakePosting*>(take))(api->xRowid(row), frequency);
  return SQLITE_OK;
}

void visit_postings(const Fts5ExtensionApi* api, Fts5Context* match, sqlite3_context* result,
                    int count, sqlite3_value** arguments) {
  // Only this process can bind a pointer, so a call from a file's own SQL gets none.
  void* take = count == 1 ? sqlite3_value_pointer(arguments[0], kCallbackPointerType) : nullptr;
  const int code =
      take == nullptr ? SQLITE_MISUSE : api->xQueryPhrase(match, 0, take, visit_posting);
  if (code != SQLITE_OK) sqlite3_result_error_code(result, code);
}

Status add_term(Database& database, const Bm25& bm25, const std::string& term, float idf,
                std::vector<float>& scores) {
  TakePosting take = [&](std::int64_t row, int frequency) {
    const auto id = static_cast<std::uint64_t>(row) / kLengthsPerId;
    if (id < scores.size()) scores[id] += idf * bm25.term_weight(frequency, row % kLengthsPerId);
  };
  // A term has no quotes of its own, so within these it is never syntax.
  const std::string phrase = formatted("\"{}\"", term);
  return database.run(
      "SELECT visit_postings(keywords, ?) FROM keywords WHERE keywords MATCH ? LIMIT 1",
      {Pointer{&take, kCallbackPointerType}, phrase});
}

}  // namespace

Status prepare_for_postings(Database& database) {
  SEDUM_ASSIGN(fts5_api* const api, database.full_text_api());
  if (api->xCreateFunction(api, "visit_postings", nullptr, visit_postings, nullptr) == SQLITE_OK) {
    return {};
  }
  return fail(ErrorKind::kOutOfMemory, "out of memory");
}

Status KeywordWriter::count(std::vector<std::string> terms, std::int64_t words, std::int64_t sign) {
  for (const std::string& term : distinct(std::move(terms))) {
    const auto [entry, is_new] = document_frequency_changes_.try_emplace(term);
    entry->second += sign;
    if (is_new) pending_bytes_ += kMapEntryBytes + term.size();
  }
  passage_change_ += sign;
  word_change_ += sign * words;
  return pending_bytes_ > database_.batch_bytes() ? flush() : Status();
}

Status KeywordWriter::add(std::int64_t id, const std::vector<std::string>& terms) {
  std::string& line = added_[row_id(id, std::ssize(terms))];
  for (const std::string& term : terms) line.append(term).push_back(' ');
  pending_bytes_ += kMapEntryBytes + line.capacity();
  return count(terms, std::ssize(terms), 1);
}

Status KeywordWriter::erase(std::int64_t id, std::int64_t words,
                            const std::vector<std::string>& terms) {
  SEDUM_TRY(database_.run("DELETE FROM keywords WHERE rowid = ?", {row_id(id, words)}));
  return count(terms, words, -1);
}

Status KeywordWriter::flush() {
  for (const auto& [row, line] : added_) {
    SEDUM_TRY(database_.run("INSERT INTO keywords(rowid, terms) VALUES(?, ?)", {row, line}));
  }
  for (const auto& [term, change] : document_frequency_changes_) {
    if (change == 0) continue;
    SEDUM_TRY(
        database_.run("INSERT INTO terms(term, passages) VALUES(?1, ?2)"
                      " ON CONFLICT DO UPDATE SET passages = passages + ?2",
                      {term, change}));
    if (change > 0) continue;
    SEDUM_TRY(database_.run("DELETE FROM terms WHERE term = ? AND passages <= 0", {term}));
  }
  added_.clear();
  document_frequency_changes_.clear();
  pending_bytes_ = 0;
  return database_.run("UPDATE summary SET passages = passages + ?, words = words + ?",
                       {std::exchange(passage_change_, 0), std::exchange(word_change_, 0)});
}

Result<bool> has_deleted_keywords(Database& database) {
  // In FTS5's file format, the pages that list a segment's deleted rows have ids from this one up.
  constexpr std::int64_t kFirstTombstonePage = std::int64_t{1} << 53;
  SEDUM_ASSIGN(const std::int64_t last, database.integer("SELECT max(id) FROM keywords_data"));
  return last >= kFirstTombstonePage;
}

Status drop_deleted_keywords(Database& database) {
  return database.run("INSERT INTO keywords(keywords) VALUES('optimize')");
}

Result<KeywordScores> score_keywords(Database& database, std::vector<std::string> terms,
                                     std::size_t ids, const KeywordOptions& options) {
  SEDUM_ASSIGN(const std::int64_t passages, database.integer("SELECT passages FROM summary"));
  SEDUM_ASSIGN(const std::int64_t words, database.integer("SELECT words FROM summary"));
  const Bm25 bm25(passages, words);

  KeywordScores result{.scores = std::vector<float>(ids)};
  std::vector<std::tuple<std::int64_t, float, std::string>> by_cost;
  for (std::string& term : distinct(std::move(terms))) {
    SEDUM_ASSIGN(const std::int64_t document_frequency,
                 database.integer("SELECT passages FROM terms WHERE term = ?", {term}));
    const float idf = bm25.idf(document_frequency);
    result.ideal += idf;
    if (document_frequency > 0) by_cost.emplace_back(document_frequency, idf, std::move(term));
  }
  std::ranges::sort(by_cost);

  std::int64_t spent = 0;
  for (const auto& [cost, idf, term] : by_cost) {
    const bool is_forced = spent == 0 && options.always_read_rarest;
    if (cost > options.budget - spent && !is_forced) break;
    spent += cost;
    SEDUM_TRY(add_term(database, bm25, term, idf, result.scores));
  }
  return result;
}

}  // namespace sedum::retrieval
