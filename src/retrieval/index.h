// A local search index: documents go in, and the passages that best match a query come out.
//
// Adding cuts a document into passages (chunker.h), embeds them (encoder.h) and stores them with
// their keywords (storage.h). A search scores every passage by cosine similarity (vectors.h) and by
// BM25 (keywords.h), and averages the two. Everything is in one SQLite file, so that a document's
// text, vectors and keywords change in one transaction. A separate vector store was rejected,
// because a crash could leave it out of step with the text.
//
// Any number of threads may share an Index. They embed in parallel, and lock only to use the file.
#pragma once

#include "retrieval/indexer.h"

namespace sedum::retrieval {

struct IndexOptions {
  std::optional<Encoder> encoder;
  std::string model_name;
  bool creates = false;
};

// As in sedum_search_options.
struct SearchOptions {
  std::size_t limit = 0;
  std::string_view mode;
  bool may_share = false;
};

class Index {
 public:
  static constexpr std::size_t kMaxQueryBytes = 16 << 10;

  static Result<std::shared_ptr<Index>> open(const std::string& folder, IndexOptions options);

  Result<AddReport> add_text(const std::string& source, std::string_view text,
                             const AddOptions& options = {});
  Result<AddReport> add_path(const std::string& path, const AddOptions& options = {});
  // Returns the sources that were removed.
  Result<std::vector<std::string>> remove(const std::string& source);

  Result<std::vector<Hit>> search(std::string_view query, const SearchOptions& options = {});
  Result<Json> describe();
  Result<Json> list();

 private:
  Index(std::string folder, Storage storage, std::optional<Encoder> encoder)
      : folder_(std::move(folder)), storage_(std::move(storage)), encoder_(std::move(encoder)) {}

  Status require_model() const;
  Result<std::vector<std::string>> erase(const std::string& source);

  std::string folder_;
  Storage storage_;
  std::optional<Encoder> encoder_;
};

Json describe_hits(std::span<const Hit> hits);

}  // namespace sedum::retrieval
