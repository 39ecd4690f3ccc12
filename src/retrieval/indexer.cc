#include "retrieval/indexer.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/checksum.h"
#include "platform/folder.h"
#include "platform/memory_budget.h"
#include "retrieval/outline.h"

namespace sedum::retrieval {
namespace {

constexpr std::size_t kPassagesPerCommit = 256;
constexpr std::size_t kPassagesPerReport = 64;
// A passage's memory besides its text and vector: its slots in three vectors, which double.
constexpr std::size_t kPassageBytes = 400;
// Enough for a batch's text and floats, or for the small documents that wait beside a large one.
constexpr std::size_t kBatchBytes = 1 << 20;

// A document is stored again if its file has moved, but not if another link leads to it.
bool is_unchanged(const DocumentRecord& stored, const DocumentRecord& given) {
  const bool is_linked = !given.found_at.empty() && given.found_at != given.source;
  return stored.digest == given.digest && stored.format == given.format &&
         (is_linked || stored.found_at == given.found_at);
}

bool is_still_readable(const DocumentRecord& record) {
  const Result<std::string> resolved = canonical_path(record.found_at);
  return resolved.ok() && *resolved == record.source && File::open(record.source).ok();
}

}  // namespace

Json AddReport::to_json() const {
  Json problems = Json::array();
  for (const Skipped& each : skipped) {
    problems.push_back({{"source", each.source}, {"error", each.error.message}});
  }
  return {{"added", added},     {"updated", updated},   {"unchanged", unchanged},
          {"removed", removed}, {"passages", passages}, {"ignored", ignored},
          {"skipped", problems}};
}

Result<AddReport> Indexer::add_text(const std::string& source, std::string_view text) {
  return finish(index_text(source, text));
}

Result<AddReport> Indexer::add_file(const std::string& path) { return finish(index_file(path)); }

Result<AddReport> Indexer::add_folder(const std::string& root) {
  return finish(index_folder(root));
}

// What was replaced before a failure is purged too.
Result<AddReport> Indexer::finish(const Status& status) {
  pending_.clear();
  const Status purged = storage_.purge(has_erased_);
  if (!status.ok() && status.error().kind == ErrorKind::kOutOfMemory) {
    // That failure was in one stage of one document. The error should name a ceiling that is
    // enough for every stage of every document, so that the user needs to raise it only once.
    // A model's scratch is at most about sixteen floats for each dimension of each token.
    const std::size_t scratch =
        encoder_.room.tokens * storage_.model().fingerprint.size() * 16 * sizeof(float);
    SEDUM_TRY(MemoryBudget::shared().check(peak_bytes_ + 2 * kBatchBytes + Storage::kChangeBytes +
                                           scratch));
  }
  SEDUM_TRY(status);
  SEDUM_TRY(purged);
  return report_;
}

// Estimates the memory for a document's text and passages, as if each token were one byte.
void Indexer::update_peak_estimate(std::uint64_t bytes) {
  if (bytes > kMaxDocumentBytes) return;
  const std::size_t passages = divide_up(bytes, std::max<std::size_t>(encoder_.room.tokens, 1));
  const std::size_t each = kPassageBytes + storage_.model().fingerprint.size();
  peak_bytes_ = std::max<std::size_t>(peak_bytes_, 2 * bytes + passages * each);
}

Status Indexer::index_text(const std::string& source, std::string_view given) {
  SEDUM_TRY(check_document_size(given.size(), source));
  update_peak_estimate(given.size());
  {
    SEDUM_ASSIGN(const Reservation reservation, Reservation::of(given.size()));
    SEDUM_ASSIGN(const std::string text, clean_document(given, source));
    total_bytes_ = text.size();
    SEDUM_TRY(queue({.source = source}, text));
  }
  return store_pending();
}

Status Indexer::index_file(const std::string& path) {
  if (const Result<Text> text = read_document(path); text.ok()) {
    total_bytes_ = text->content.size();
    SEDUM_TRY(queue({.source = path, .found_at = path}, text->content));
  } else {
    // A file that is not there may be on a drive that is not mounted.
    const Error& error = text.error();
    if (error.kind == ErrorKind::kNotFound || error.kind == ErrorKind::kOutOfMemory) return error;
    SEDUM_ASSIGN(const std::optional<DocumentRecord> stored, storage_.find(path));
    if (!stored || stored->found_at.empty()) return error;
    SEDUM_TRY(drop({&path, 1}));
    return fail(error.kind, "{}; its old text was removed from the index", error.message);
  }
  return store_pending();
}

Status Indexer::index_folder(const std::string& root) {
  SEDUM_ASSIGN(walk_, walk_folder(root, index_folder_, options_.progress));
  report_.ignored = walk_.ignored;
  report_.skipped = walk_.unlisted;
  for (const FoundFile& file : walk_.files) {
    total_bytes_ += file.bytes;
    update_peak_estimate(file.bytes);
  }

  for (const FoundFile& file : walk_.files) {
    if (const Result<Text> text = read_document(file.source); text.ok()) {
      SEDUM_TRY(queue(file, text->content));
    } else if (text.error().kind == ErrorKind::kOutOfMemory) {
      return text.error();
    } else {
      report_.skipped.push_back({file.source, text.error()});
      done_bytes_ += file.bytes;
    }
    if (std::max(pending_passages_, pending_.size()) >= kPassagesPerCommit) {
      SEDUM_TRY(store_pending());
    }
  }
  SEDUM_TRY(store_pending());
  SEDUM_TRY(storage_.remember_mount_points(walk_.mount_points));
  return drop_missing(root);
}

Result<Indexer::Text> Indexer::read_document(const std::string& path) {
  // Closing any descriptor of its files would release SQLite's locks on them.
  for (const char* suffix : {"", "-wal", "-shm"}) {
    if (path != formatted("{}{}{}", inside(index_folder_), kFileName, suffix)) continue;
    return fail(ErrorKind::kInvalidArgument, "{} is the index itself", path);
  }
  const std::uint64_t size = path_status(path).size;
  SEDUM_TRY(check_document_size(size, path));
  update_peak_estimate(size);
  Text text;
  SEDUM_TRY(text.reservation.grow_to(size));
  SEDUM_ASSIGN(const Reservation file_reservation, Reservation::of(size));
  SEDUM_ASSIGN(const std::string bytes, read_file(path, kMaxDocumentBytes));
  SEDUM_ASSIGN(text.content, clean_document(bytes, path));
  return text;
}

Status Indexer::queue(const FoundFile& origin, std::string_view text) {
  const Format format =
      options_.format.value_or(format_of_file(origin.source).value_or(Format::kText));
  Document document{.record = {.source = origin.source,
                               .found_at = origin.found_at,
                               .format = std::string(name_of(format)),
                               .digest = static_cast<std::int64_t>(checksum(bytes_of(text))),
                               .bytes = std::ssize(text)}};
  SEDUM_ASSIGN(const std::optional<DocumentRecord> stored, storage_.find(origin.source));
  // A link does not take over a file that was added where it lies.
  if (stored && stored->found_at == stored->source && !origin.found_at.empty())
    document.record.found_at = stored->source;
  if (stored && is_unchanged(*stored, document.record)) {
    ++report_.unchanged;
    done_bytes_ += text.size();
    return report_progress("unchanged", origin.source);
  }

  SEDUM_TRY(cut(text, format, document));
  pending_passages_ += document.passages.size();
  pending_.push_back(std::move(document));
  return {};
}

// It also reserves for the passages' vectors, which come later.
Status Indexer::cut(std::string_view text, Format format, Document& document) {
  const std::size_t outline = format == Format::kMarkdown ? max_outline_bytes(text) : 0;
  const std::size_t each = kPassageBytes + storage_.model().fingerprint.size();
  const Result<Reservation> outline_reservation = Reservation::of(outline);
  if (!outline_reservation.ok()) {
    peak_bytes_ += outline;
    return outline_reservation.error();
  }

  // Cutting a long document takes seconds, in which it must be possible to cancel.
  const auto count = [&](std::string_view piece) -> Result<std::size_t> {
    SEDUM_TRY(report_progress("embed", document.record.source));
    return encoder_.room.count(piece);
  };
  // Once a reservation has failed, this only counts, so that the error can name the whole need.
  // Short sections can take far more memory than their text suggests.
  std::size_t bytes = 0;
  Status reserved;
  const auto admit = [&](const Passage& passage) {
    bytes += passage.text.size() + passage.heading.size() + each;
    if (reserved.ok()) reserved = document.reservation.grow_to(bytes);
    return reserved.ok();
  };
  SEDUM_ASSIGN(document.passages,
               cut_into_passages(text, format, {encoder_.room.tokens, count}, admit));
  peak_bytes_ = std::max(peak_bytes_, text.size() + outline + bytes);
  return reserved;
}

Status Indexer::embed_pending() {
  SEDUM_ASSIGN(const Reservation reservation, Reservation::of(kBatchBytes));
  std::vector<std::pair<Document*, const Passage*>> all;
  for (Document& document : pending_) {
    for (const Passage& passage : document.passages) all.emplace_back(&document, &passage);
  }
  const std::size_t dimensions = storage_.model().fingerprint.size();
  for (std::size_t first = 0; first < all.size(); first += kPassagesPerReport) {
    const auto batch =
        std::span(all).subspan(first, std::min(kPassagesPerReport, all.size() - first));
    SEDUM_TRY(report_progress("embed", batch[0].first->record.source));
    std::vector<std::string> texts;
    for (const auto& [document, passage] : batch) {
      texts.push_back(passage->with_heading());
      done_bytes_ += passage->text.size();
    }
    const std::vector<std::string_view> views(texts.begin(), texts.end());
    SEDUM_ASSIGN(const std::vector<float> values, encoder_.embed(views, Purpose::kDocument));
    for (std::size_t row = 0; row < batch.size(); ++row) {
      const auto vector = std::span(values).subspan(row * dimensions, dimensions);
      batch[row].first->vectors.push_back(quantise(vector));
    }
  }
  return {};
}

Status Indexer::store_pending() {
  if (pending_.empty()) return {};
  SEDUM_TRY(embed_pending());
  SEDUM_ASSIGN(const std::vector<bool> replaced, storage_.put(pending_));
  has_erased_ = has_erased_ || std::ranges::count(replaced, true) > 0;
  report_.passages += std::exchange(pending_passages_, 0);
  for (std::size_t index = 0; index < pending_.size(); ++index) {
    ++(replaced[index] ? report_.updated : report_.added);
    SEDUM_TRY(
        report_progress(replaced[index] ? "updated" : "added", pending_[index].record.source));
  }
  pending_.clear();
  return {};
}

// An empty folder may be a drive that is not mounted, if it is the one that was named or if a drive
// was once seen there.
Result<std::vector<std::string>> Indexer::unmounted_folders(const std::string& root) {
  std::vector<std::string> folders;
  for (const std::string& folder : walk_.empty_folders) {
    SEDUM_ASSIGN(const bool was_mounted, storage_.was_mount_point(folder));
    if (folder == root || was_mounted) folders.push_back(folder);
  }
  return folders;
}

// Removes the documents whose files are gone or cannot be read. A file that the walk skipped, such
// as a hidden one, stays if it was added by name.
Status Indexer::drop_missing(const std::string& root) {
  std::set<std::string_view> read;
  for (const FoundFile& file : walk_.files) read.insert(file.source);
  std::set<std::string> missing;
  for (const Skipped& each : report_.skipped) {
    read.erase(each.source);
    SEDUM_ASSIGN(const std::optional<DocumentRecord> stored, storage_.find(each.source));
    if (stored && !stored->found_at.empty()) missing.insert(each.source);
  }

  SEDUM_ASSIGN(const std::vector<std::string> unmounted, unmounted_folders(root));
  std::map<std::string, std::size_t> kept;
  SEDUM_ASSIGN(const Listing listing, storage_.list(root));
  for (const DocumentRecord& record : listing.records) {
    if (record.found_at.empty() || read.contains(record.source)) continue;
    if (is_still_readable(record)) continue;
    const auto folder = std::ranges::find_if(unmounted, [&](const std::string& each) {
      return record.found_at.starts_with(inside(each));
    });
    if (folder == unmounted.end()) {
      missing.insert(record.source);
    } else {
      ++kept[*folder];
    }
  }
  for (const auto& [folder, count] : kept) {
    report_.skipped.push_back(
        {folder, fail(ErrorKind::kNotFound,
                      "{} is empty, as if its drive were not mounted, so its documents ({}) were "
                      "kept; if they are gone for good, remove the folder from the index",
                      folder, count)});
  }
  return drop(std::vector(missing.begin(), missing.end()));
}

Status Indexer::drop(std::span<const std::string> sources) {
  SEDUM_ASSIGN(const std::vector<std::string> erased, storage_.erase(sources));
  has_erased_ = has_erased_ || !erased.empty();
  report_.removed = erased.size();
  for (const std::string& source : erased) SEDUM_TRY(report_progress("removed", source));
  return {};
}

Status Indexer::report_progress(std::string_view stage, std::string_view source) const {
  return report(options_.progress, stage, source, std::min(done_bytes_, total_bytes_),
                total_bytes_);
}

}  // namespace sedum::retrieval
