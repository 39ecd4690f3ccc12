// Reads and writes an index's documents, passages, vectors and keywords. Each call is one
// transaction, and nothing is cached between calls, so a handle always sees what other threads and
// processes have done.
#pragma once

#include <memory>
#include <optional>

#include "retrieval/chunker.h"
#include "retrieval/keywords.h"
#include "retrieval/schema.h"
#include "retrieval/terms.h"
#include "retrieval/vectors.h"

namespace sedum::retrieval {

struct DocumentRecord {
  std::string source;
  std::string found_at;  // As in FoundFile. Empty if it is not from a file.
  std::string format;
  std::int64_t digest = 0;  // Of its clean text.
  std::int64_t bytes = 0;
  std::int64_t passages = 0;
};

struct Listing {
  Reservation reservation;
  std::vector<DocumentRecord> records;
};

struct Document {
  Reservation reservation;
  DocumentRecord record;
  std::vector<Passage> passages;
  std::vector<QuantisedVector> vectors;  // One for each passage.
};

// It has a vector, keywords or both.
struct Query {
  std::span<const float> vector;
  std::optional<std::string_view> keywords;
  std::size_t limit = 0;
};

struct Hit {
  Passage passage;
  std::string source;
  float score = 0;
};

struct Totals {
  std::int64_t documents = 0;
  std::int64_t passages = 0;
  std::int64_t bytes = 0;  // Of the file.
};

class Storage {
 public:
  // The memory that a change of any size takes under a ceiling: the writers' batches, and FTS5's
  // own.
  static constexpr std::size_t kChangeBytes = 4 << 20;

  static Result<Storage> open(const std::string& folder, const ModelIdentity* if_new);

  const ModelIdentity& model() const { return model_; }

  // Returns whether each replaced an older one. Their sources must differ.
  Result<std::vector<bool>> put(std::span<const Document> documents);
  // Returns the sources that were in the index.
  Result<std::vector<std::string>> erase(std::span<const std::string> sources);
  // put and erase overwrite a document's text, but leave its words in FTS5's segments and its old
  // pages in the log. This removes both, also where an earlier call was killed before it could. It
  // is slow in a large index, so it comes once after a run of changes, and is free if there is
  // nothing to remove.
  Status purge(bool has_erased);

  // Records the folders at which other drives were mounted. Once a drive is gone, nothing else
  // tells its mount point from a folder whose files have been deleted.
  Status remember_mount_points(std::span<const std::string> folders);
  Result<bool> was_mount_point(const std::string& folder);

  Result<std::optional<DocumentRecord>> find(const std::string& source);
  // The documents under the folder, or linked from under it. An empty name lists them all.
  Result<Listing> list(const std::string& folder);
  Result<Totals> totals();
  Result<std::vector<Hit>> search(const Query& query);

 private:
  struct Writers;
  struct Connection {
    std::unique_ptr<Database> database;
    TermSplitter splitter;
  };

  Storage(Connection writer, Connection reader, ModelIdentity model, const Kernels& kernels)
      : writer_(std::move(writer)),
        reader_(std::move(reader)),
        model_(std::move(model)),
        kernels_(&kernels) {}

  static Result<Connection> connect(const std::string& folder, const ModelIdentity* if_new);
  Status change(const std::function<Status(Writers&)>& body);
  Result<bool> erase_document(const std::string& source, Writers& writers);
  Result<std::size_t> erase_some_passages(std::int64_t document, Writers& writers);
  Status insert_document(const Document& document, Writers& writers);
  Result<std::int64_t> allocate_id();
  Result<std::vector<float>> score(const Query& query, std::size_t ids);

  // There are two, so that a search never queues behind a change.
  Connection writer_;
  Connection reader_;
  ModelIdentity model_;
  const Kernels* kernels_;
};

}  // namespace sedum::retrieval
