#include "store/store.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>

#include "checkpoint/gguf_file.h"
#include "checkpoint/gguf_towers.h"
#include "platform/folder.h"
#include "store/catalogue.h"
#include "store/download.h"
#include "store/gguf_choice.h"
#include "store/hub.h"
#include "store/url_download.h"
#include "store/verified_files.h"

namespace sedum::store {
namespace {

// Stands for the precision of a .sedum file that was downloaded, which is whatever its publisher
// chose.
constexpr std::string_view kPublishedQuant = "published";
constexpr std::chrono::milliseconds kLockInterval(50);

bool is_stored(const std::string& path) { return path_status(path).kind == PathKind::kFile; }

Result<FolderLock> wait_for_lock(const Entry& entry, const std::string& name,
                                 const Progress& progress) {
  while (true) {
    // Made again each time, because the holder removes the folder if its pull fails.
    SEDUM_TRY(make_folders(entry.folder()));
    Result<FolderLock> lock = lock_folder(entry.folder());
    if (lock.ok()) return lock;
    const ErrorKind kind = lock.error().kind;
    if (kind != ErrorKind::kBusy && kind != ErrorKind::kNotFound) return lock;
    SEDUM_TRY(sleep_unless_cancelled(kLockInterval,
                                     [&] { return report(progress, "wait", name, 0, 0); }));
  }
}

// Every precision of a model comes from one commit, so that they can be compared.
Result<std::string> choose_commit(const Entry& entry, Repository& repository) {
  SEDUM_ASSIGN(const std::vector<StoredModel> contents, entry.contents());
  const bool has_model =
      std::ranges::any_of(contents, [](const StoredModel& model) { return !model.quant.empty(); });
  if (std::string commit = entry.record().commit; has_model && is_commit(commit)) return commit;
  return repository.latest_commit();
}

// Makes an error name the model, and not the download's folder, which is about to be deleted.
Error replace_path_in_message(Error error, const std::string& subject, const std::string& name) {
  const std::size_t at = error.message.find(subject);
  if (at == std::string::npos)
    return error.kind == ErrorKind::kCancelled ? error : about(name, error);
  error.message.replace(at, subject.size(), name);
  return error;
}

// Takes the outcome of using `subject`, which was downloaded into `folder`. The download is kept
// for resuming unless its files arrived whole and no other attempt could use them.
Status judge_download(const Status& status, const std::string& folder, const std::string& subject,
                      const std::string& name) {
  if (status.ok()) return {};
  const ErrorKind kind = status.error().kind;
  const bool is_transient =
      kind == ErrorKind::kIo || kind == ErrorKind::kOutOfMemory || kind == ErrorKind::kCancelled;
  if (!is_transient) SEDUM_TRY(remove_tree(folder));
  return replace_path_in_message(status.error(), subject, name);
}

// A GGUF file that the first release imported has no towers, but goes on serving, since saved
// sessions fit no other conversion of it.
Result<std::string> fingerprint_in(const Entry& entry, const Source& source) {
  if (source.kind != Source::Kind::kGgufFile) return fingerprint_of(source);
  SEDUM_ASSIGN(std::string earlier, fingerprint_of(source, Companions::kLeftOut));
  SEDUM_ASSIGN(const std::vector<StoredModel> stored, entry.contents());
  const auto is_earlier = [&](const StoredModel& model) {
    return model.path == entry.model_path(model.quant, earlier);
  };
  return std::ranges::any_of(stored, is_earlier) ? earlier : fingerprint_of(source);
}

}  // namespace

Result<std::string> Store::pull(const std::string& name, ConvertOptions options) const {
  if (options.bits != 0 || !options.cache.empty() || !options.lora.empty()) {
    return fail(ErrorKind::kInvalidArgument,
                "the store keeps one file for each precision; for `bits`, `cache` or `lora`, "
                "download the checkpoint and convert its folder");
  }
  SEDUM_ASSIGN(const Source source, identify(name));
  const bool is_converted =
      source.kind == Source::Kind::kModelFile || source.kind == Source::Kind::kHubModelFile;
  const bool is_url = source.kind == Source::Kind::kUrl;
  const Json* listed = catalogue_entry_for(source.name);
  if (listed != nullptr) {
    options.sampling = dump_json(listed->at("sampling"));
    if (listed->contains("prompts")) options.prompts = dump_json(listed->at("prompts"));
  }
  SEDUM_ASSIGN(options.quant, converter_.canonical_quant(
                                  options.quant, source.is_gguf() || is_converted || is_url));
  if (source.kind == Source::Kind::kModelFile) {
    SEDUM_TRY(verify(source.name, options.progress));
    return source.name;
  }
  if (source.kind == Source::Kind::kHubModelFile) options.quant = kPublishedQuant;
  SEDUM_TRY(require_folder());

  const Entry entry = Entry::for_name(settings_.folder, source.name);
  std::string fingerprint;
  if (source.is_local()) {
    SEDUM_ASSIGN(fingerprint, fingerprint_in(entry, source));
  }
  const auto stored_path = [&] {
    if (std::string path = entry.model_path(kPublishedQuant, ""); is_url && is_stored(path))
      return path;
    const std::string quant = options.quant.empty() ? default_quant_of(entry) : options.quant;
    const std::string path = entry.model_path(quant, fingerprint);
    return !quant.empty() && is_stored(path) ? path : "";
  };
  std::string path = stored_path();
  FolderLock lock;
  if (path.empty()) {
    SEDUM_ASSIGN(lock, wait_for_lock(entry, source.name, options.progress));
    path = stored_path();
  }
  if (!path.empty()) {
    SEDUM_TRY(verify_stored(path, name_of_url(name), options.progress));
    return path;
  }

  Result<std::string> added = source.is_local() ? add_from_disk(source, entry, fingerprint, options)
                              : is_url          ? add_from_url(source, entry, options)
                                                : add_from_hub(source, entry, options);
  if (!added.ok()) {
    std::ignore = entry.remove_if_empty();  // The first error is the one to report.
    return added;
  }
  make_read_only(*added);
  // Its checksums have just been computed or checked.
  SEDUM_TRY(VerifiedFiles(settings_.folder).check(*added, [] { return Status(); }));
  return added;
}

// An entry may record no default. Its int4 file then goes on serving the name, and the indexes that
// were made with it, until a model that is meant for int8 has been pulled at that precision.
std::string Store::default_quant_of(const Entry& entry) const {
  std::string quant = entry.record().default_quant;
  if (!quant.empty()) return quant;
  const Result<std::vector<StoredModel>> contents = entry.contents();
  if (!contents.ok()) return quant;
  for (const StoredModel& model : *contents) {
    if (model.quant == "int4") quant = model.quant;
    if (model.quant != "int8") continue;
    const Result<std::string> own = converter_.default_quant(model.path);
    if (own.ok() && *own == model.quant) return model.quant;
  }
  return quant;
}

Status Store::verify(const std::string& path, const Progress& progress) const {
  return VerifiedFiles(settings_.folder).check(path, [&] {
    return converter_.verify(path, progress);
  });
}

Status Store::verify_stored(const std::string& path, const std::string& name,
                            const Progress& progress) const {
  make_read_only(path);
  Status status = verify(path, progress);
  if (status.ok() || status.error().kind != ErrorKind::kCorrupt) return status;
  return fail(ErrorKind::kCorrupt, "{} (run `sedum rm {}` first)", status.error().message, name);
}

HeaderCheck Store::header_check(const std::string& folder, const std::string& name,
                                const ConvertOptions& options) const {
  // The file is unmapped by the time that a refusal removes it.
  const auto check = [=, this](const std::string& path) -> Result<HeaderVerdict> {
    SEDUM_ASSIGN(const std::optional<GgufFile> headers, GgufFile::open_headers(path));
    if (!headers) return HeaderVerdict::kCut;
    for (const std::string& companion : companions_beside(path)) {
      const Result<std::optional<GgufFile>> towers = GgufFile::open_headers(companion);
      if (!towers.ok() || !*towers || kinship_of(**towers, *headers) == Kinship::kUnrelated)
        continue;
      const Status status = converter_.check_gguf(*headers, options, &**towers);
      if (status.ok()) return HeaderVerdict::kWithCompanion;
      if (status.error().kind == ErrorKind::kOutOfMemory) return status.error();
    }
    SEDUM_TRY(converter_.check_gguf(*headers, options, nullptr));
    return HeaderVerdict::kAlone;
  };
  return [=](const std::string& path) -> Result<HeaderVerdict> {
    Result<HeaderVerdict> verdict = check(path);
    if (verdict.ok()) return verdict;
    return judge_download(verdict.error(), folder, path, name).error();
  };
}

Result<std::string> Store::add_from_disk(const Source& source, const Entry& entry,
                                         const std::string& fingerprint,
                                         const ConvertOptions& options) const {
  SEDUM_TRY(entry.write_record({source.name, "", entry.record().default_quant}));
  SEDUM_TRY(entry.remove_models_except(fingerprint));
  if (!source.is_gguf()) return convert_folder(source.name, entry, fingerprint, options);
  std::string path = entry.model_path(options.quant, fingerprint);
  SEDUM_TRY(converter_.convert(source.name, path, options));
  return path;
}

Result<std::string> Store::add_from_hub(const Source& source, const Entry& entry,
                                        const ConvertOptions& options) const {
  SEDUM_ASSIGN(Repository repository,
               Repository::open(settings_, source.repository, options.progress));
  SEDUM_ASSIGN(const std::string commit, choose_commit(entry, repository));
  SEDUM_TRY(entry.write_record({source.name, commit, entry.record().default_quant}));
  SEDUM_TRY(entry.remove_downloads_except(commit));
  const std::string folder = entry.download_folder(commit);

  const auto clean_up_after = [&](const Status& status, const std::string& subject) {
    return judge_download(status, folder, subject, source.name);
  };
  std::string path = entry.model_path(options.quant, "");
  if (source.kind == Source::Kind::kHubModelFile) {
    SEDUM_ASSIGN(const std::string file, download_file(repository, commit, source.file, folder));
    SEDUM_TRY(clean_up_after(converter_.verify(file, options.progress), file));
    SEDUM_TRY(move_file(file, path));
  } else if (source.kind == Source::Kind::kHubGgufFile) {
    SEDUM_ASSIGN(const std::string chosen, source.tag.empty()
                                               ? source.file
                                               : choose_gguf_file(repository, commit, source.tag));
    SEDUM_ASSIGN(const std::string file, download_gguf(repository, commit, chosen, folder,
                                                       header_check(folder, source.name, options)));
    SEDUM_TRY(clean_up_after(converter_.convert(file, path, options), file));
  } else {
    const auto check = [&](const std::string& partial) {
      return clean_up_after(converter_.check(partial, options), folder);
    };
    SEDUM_ASSIGN(const std::string checkpoint,
                 download_checkpoint(repository, commit, folder, check));
    const Result<std::string> converted = convert_folder(checkpoint, entry, "", options);
    if (!converted.ok()) return clean_up_after(converted.error(), checkpoint).error();
    path = *converted;
  }
  SEDUM_TRY(remove_tree(folder));
  return path;
}

Result<std::string> Store::add_from_url(const Source& source, const Entry& entry,
                                        const ConvertOptions& options) const {
  constexpr std::string_view kRevision = "url";  // In place of a commit.
  SEDUM_TRY(entry.write_record({source.name}));
  SEDUM_TRY(entry.remove_downloads_except(kRevision));
  const std::string folder = entry.download_folder(kRevision);
  SEDUM_ASSIGN(const std::string file,
               download_url(settings_, source.url, folder, options.progress,
                            header_check(folder, source.url.label(), options)));

  const bool is_gguf = is_gguf_file(file);
  std::string path = entry.model_path(is_gguf ? options.quant : kPublishedQuant, "");
  SEDUM_TRY(judge_download(
      is_gguf ? converter_.convert(file, path, options) : converter_.verify(file, options.progress),
      folder, file, source.url.label()));
  if (!is_gguf) SEDUM_TRY(move_file(file, path));
  SEDUM_TRY(remove_tree(folder));
  return path;
}

Result<std::string> Store::convert_folder(const std::string& folder, const Entry& entry,
                                          const std::string& fingerprint,
                                          ConvertOptions options) const {
  SEDUM_ASSIGN(const std::string preferred, converter_.default_quant(folder));
  if (options.quant.empty()) options.quant = preferred;
  // Pulling another precision must not take the name away from a file that serves it.
  const std::string serving = default_quant_of(entry);
  Entry::Record record = entry.record();
  record.default_quant = options.quant == preferred || serving.empty() ? preferred : serving;

  std::string path = entry.model_path(options.quant, fingerprint);
  SEDUM_TRY(converter_.convert(folder, path, options));
  SEDUM_TRY(entry.write_record(record));
  return path;
}

Result<std::vector<StoredModel>> Store::list() const {
  SEDUM_TRY(require_folder());
  SEDUM_ASSIGN(const std::vector<Entry> entries, Entry::all(settings_.folder));
  std::vector<StoredModel> models;
  for (const Entry& entry : entries) {
    SEDUM_ASSIGN(std::vector<StoredModel> contents, entry.contents());
    const std::string default_quant = default_quant_of(entry);
    for (StoredModel& model : contents) {
      model.is_default =
          !model.quant.empty() && (model.quant == default_quant || model.quant == "original" ||
                                   model.quant == kPublishedQuant);
    }
    models.insert(models.end(), contents.begin(), contents.end());
  }
  std::ranges::stable_sort(models, {}, &StoredModel::name);
  return models;
}

Status Store::remove(const std::string& given, std::string_view quant) const {
  const std::string name = name_of_url(given);
  SEDUM_ASSIGN(const Entry entry, find(name));
  const Result<FolderLock> lock = lock_folder(entry.folder());
  if (!lock.ok() && lock.error().kind == ErrorKind::kBusy) {
    return fail(ErrorKind::kBusy, "{} is being pulled; stop that, or wait for it to finish", name);
  }
  // No other failure to lock may stand in the way of removing a damaged entry.
  if (quant.empty()) {
    SEDUM_TRY(remove_tree(entry.folder()));
  } else {
    SEDUM_ASSIGN(const std::size_t removed, entry.remove_quant(quant));
    if (removed == 0) {
      return fail(ErrorKind::kNotFound, "{} is not stored at {}; list the store to see what is",
                  name, quant);
    }
    SEDUM_TRY(entry.remove_if_empty());
  }
  VerifiedFiles(settings_.folder).prune();
  return {};
}

// Tries several spellings of the name, since a folder may have gone or appeared since the pull.
Result<Entry> Store::find(const std::string& name) const {
  SEDUM_TRY(require_folder());
  SEDUM_ASSIGN(const std::vector<Entry> entries, Entry::all(settings_.folder));
  const Result<std::string> path = canonical_path(name);
  const Result<Source> source = identify(name);
  for (const std::string& spelling :
       {name, path.ok() ? *path : name, source.ok() ? source->name : name}) {
    const std::string folder = Entry::for_name(settings_.folder, spelling).folder();
    for (const Entry& entry : entries) {
      if (entry.folder() == folder || entry.record().name == spelling) return entry;
    }
  }
  return fail(ErrorKind::kNotFound, "{} is not in the store; list the store to see what is", name);
}

Status Store::require_folder() const {
  if (!settings_.folder.empty()) return {};
  return fail(ErrorKind::kInvalidArgument,
              "there is no home folder to keep models in; set SEDUM_HOME");
}

}  // namespace sedum::store
