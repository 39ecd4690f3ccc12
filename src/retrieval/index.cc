#include "retrieval/index.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/utf8.h"
#include "platform/folder.h"
#include "retrieval/outline.h"

namespace sedum::retrieval {
namespace {

// Its vector is stored in every index, so it can never change.
constexpr std::string_view kFingerprintSentence =
    "Stonecrop stores water in its leaves, and grows on roofs.";
// Other precisions of one model are above this, and other models far below.
constexpr float kMinSimilarity = 0.9F;
constexpr std::size_t kDefaultLimit = 5;

Status check_same_model(const std::string& folder, const ModelIdentity& own,
                        const ModelIdentity& given) {
  const std::vector<float>& expected = own.fingerprint;
  if (expected.size() == given.fingerprint.size() &&
      std::inner_product(expected.begin(), expected.end(), given.fingerprint.begin(), 0.0F) >=
          kMinSimilarity) {
    if (own.prompts == given.prompts) return {};
    return fail(ErrorKind::kInvalidArgument,
                "the index in {} was made with the prompts `{:.60}` and `{:.60}`, and this model "
                "has others{}",
                folder, own.prompts.query, own.prompts.document,
                own.name.empty() ? "" : "; use " + own.name);
  }
  return fail(ErrorKind::kInvalidArgument,
              "the index in {} was made with another embedding model{}; use that one, or make a "
              "new index",
              folder, own.name.empty() ? "" : ", " + own.name);
}

}  // namespace

Result<std::shared_ptr<Index>> Index::open(const std::string& folder, IndexOptions options) {
  if (folder.empty()) return fail(ErrorKind::kInvalidArgument, "an index needs a folder");
  if (options.creates && !options.encoder) {
    return fail(ErrorKind::kInvalidArgument, "making an index needs an embedding model");
  }
  ModelIdentity model{.name = options.model_name};
  if (options.encoder) {
    SEDUM_ASSIGN(model.fingerprint,
                 options.encoder->embed({&kFingerprintSentence, 1}, Purpose::kDocument));
    model.prompts = options.encoder->prompts;
  }
  SEDUM_ASSIGN(std::string home, canonical_path(folder));
  SEDUM_ASSIGN(Storage storage, Storage::open(home, options.creates ? &model : nullptr));
  if (options.encoder) SEDUM_TRY(check_same_model(home, storage.model(), model));
  return std::shared_ptr<Index>(
      new Index(std::move(home), std::move(storage), std::move(options.encoder)));
}

Status Index::require_model() const {
  if (encoder_) return {};
  return fail(ErrorKind::kInvalidArgument, "this needs the index to be opened with its model");
}

Result<AddReport> Index::add_text(const std::string& source, std::string_view text,
                                  const AddOptions& options) {
  SEDUM_TRY(require_model());
  if (source.empty() || source.size() > kMaxSourceBytes) {
    return fail(ErrorKind::kInvalidArgument, "a source must have from 1 to {} bytes, not {}",
                kMaxSourceBytes, source.size());
  }
  SEDUM_TRY(check_utf8(source, "the source"));
  return Indexer(storage_, *encoder_, folder_, options).add_text(source, text);
}

Result<AddReport> Index::add_path(const std::string& path, const AddOptions& options) {
  SEDUM_TRY(require_model());
  if (path.empty()) return fail(ErrorKind::kInvalidArgument, "the path to add is empty");
  SEDUM_ASSIGN(const std::string source, canonical_path(path));
  Indexer indexer(storage_, *encoder_, folder_, options);
  const bool is_folder = path_status(source).kind == PathKind::kFolder;
  return is_folder ? indexer.add_folder(source) : indexer.add_file(source);
}

Result<std::vector<std::string>> Index::remove(const std::string& source) {
  if (source.empty()) return fail(ErrorKind::kInvalidArgument, "the source to remove is empty");
  SEDUM_ASSIGN(std::vector<std::string> erased, erase(source));
  // Even if there was none, since this may be the second try of a call that failed here.
  SEDUM_TRY(storage_.purge(/*has_erased=*/true));
  if (!erased.empty()) return erased;
  return fail(ErrorKind::kNotFound, "the index has no document at or under {}", source);
}

Result<std::vector<std::string>> Index::erase(const std::string& source) {
  // An app's own name for a document wins over a path that is spelt the same.
  SEDUM_ASSIGN(std::vector<std::string> erased, storage_.erase({&source, 1}));
  const Result<std::string> path = canonical_path(source);
  if (!erased.empty() || !path.ok()) return erased;
  SEDUM_ASSIGN(const Listing listing, storage_.list(*path));
  std::vector<std::string> sources{*path};
  for (const DocumentRecord& record : listing.records) sources.push_back(record.source);
  return storage_.erase(sources);
}

Result<std::vector<Hit>> Index::search(std::string_view query, const SearchOptions& options) {
  const std::string_view mode = options.mode.empty() ? "hybrid" : options.mode;
  if (mode != "hybrid" && mode != "vectors" && mode != "keywords") {
    return fail(ErrorKind::kInvalidArgument,
                "the mode `{:.60}` is unknown; choose hybrid, vectors or keywords", mode);
  }
  if (trimmed(query).empty()) return fail(ErrorKind::kInvalidArgument, "the query is empty");
  if (query.size() > kMaxQueryBytes) {
    return fail(ErrorKind::kInvalidArgument, "the query has {} bytes; the limit is {}",
                query.size(), kMaxQueryBytes);
  }
  SEDUM_TRY(check_utf8(query, "the query"));

  std::vector<float> vector;
  if (mode != "keywords") {
    SEDUM_TRY(require_model());
    SEDUM_ASSIGN(vector, encoder_->embed({&query, 1}, Purpose::kQuery));
  }
  return storage_.search({.vector = vector,
                          .keywords = mode == "vectors" ? std::nullopt : std::optional(query),
                          .limit = options.limit == 0 ? kDefaultLimit : options.limit});
}

Result<Json> Index::describe() {
  SEDUM_ASSIGN(const Totals totals, storage_.totals());
  return Json{{"folder", folder_},
              {"model", storage_.model().name},
              {"dimensions", storage_.model().fingerprint.size()},
              {"documents", totals.documents},
              {"passages", totals.passages},
              {"bytes", totals.bytes}};
}

Result<Json> Index::list() {
  SEDUM_ASSIGN(const Listing listing, storage_.list(""));
  Json documents = Json::array();
  for (const DocumentRecord& record : listing.records) {
    documents.push_back({{"source", record.source},
                         {"format", record.format},
                         {"bytes", record.bytes},
                         {"passages", record.passages}});
  }
  return documents;
}

Json describe_hits(std::span<const Hit> hits) {
  Json list = Json::array();
  for (const Hit& hit : hits) {
    list.push_back({{"text", hit.passage.text},
                    {"source", hit.source},
                    {"score", hit.score},
                    {"heading", hit.passage.heading},
                    {"first_line", hit.passage.first_line},
                    {"last_line", hit.passage.last_line}});
  }
  return list;
}

}  // namespace sedum::retrieval
