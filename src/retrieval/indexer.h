// Carries out one call that adds a text, a file or a folder to an index. Small documents are queued
// until there are enough passages to fill the embedding model's batches and to make a commit
// worthwhile. Progress reports a document as "added" or "updated" only once it is committed.
#pragma once

#include "base/json.h"
#include "base/progress.h"
#include "retrieval/encoder.h"
#include "retrieval/storage.h"
#include "retrieval/walk.h"

namespace sedum::retrieval {

struct AddOptions {
  std::optional<Format> format;  // By default, as each source's extension says.
  Progress progress;
};

struct AddReport {
  std::size_t added = 0;
  std::size_t updated = 0;
  std::size_t unchanged = 0;
  std::size_t removed = 0;
  std::size_t passages = 0;  // That were embedded.
  std::size_t ignored = 0;
  std::vector<Skipped> skipped;

  Json to_json() const;
};

class Indexer {
 public:
  // `folder` is the index's own, and is never indexed.
  Indexer(Storage& storage, const Encoder& encoder, const std::string& folder,
          const AddOptions& options)
      : storage_(storage), encoder_(encoder), index_folder_(folder), options_(options) {}

  // Only one of these can be called, once.
  Result<AddReport> add_text(const std::string& source, std::string_view text);
  Result<AddReport> add_file(const std::string& path);
  Result<AddReport> add_folder(const std::string& root);

 private:
  // A document's clean text.
  struct Text {
    Reservation reservation;
    std::string content;
  };

  Result<AddReport> finish(const Status& status);
  Status index_text(const std::string& source, std::string_view given);
  Status index_file(const std::string& path);
  Status index_folder(const std::string& root);
  Result<Text> read_document(const std::string& path);
  Status queue(const FoundFile& origin, std::string_view text);
  Status cut(std::string_view text, Format format, Document& document);
  void update_peak_estimate(std::uint64_t bytes);
  Status embed_pending();
  Status store_pending();
  Result<std::vector<std::string>> unmounted_folders(const std::string& root);
  Status drop_missing(const std::string& root);
  Status drop(std::span<const std::string> sources);
  Status report_progress(std::string_view stage, std::string_view source) const;

  Storage& storage_;
  const Encoder& encoder_;
  const std::string& index_folder_;
  const AddOptions& options_;
  std::vector<Document> pending_;
  std::size_t pending_passages_ = 0;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  Walk walk_;
  std::size_t peak_bytes_ = 0;  // The memory that the largest document is expected to take.
  bool has_erased_ = false;
  AddReport report_;
};

}  // namespace sedum::retrieval
