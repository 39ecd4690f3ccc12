#include "retrieval/schema.h"

#include "platform/folder.h"
#include "retrieval/keywords.h"

namespace sedum::retrieval {
namespace {

constexpr std::int64_t kApplicationId = 0x53444958;  // "SDIX"

constexpr const char* kConnectionSettings = R"(
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA secure_delete = ON;
  PRAGMA trusted_schema = OFF;
  PRAGMA journal_size_limit = 16777216;
)";

// Every statement names its columns, so a later release can add more without a new version.
constexpr const char* kTables = R"(
  CREATE TABLE summary(model TEXT NOT NULL, fingerprint BLOB NOT NULL,
                       query_prompt TEXT NOT NULL, document_prompt TEXT NOT NULL,
                       passages INTEGER NOT NULL, words INTEGER NOT NULL);
  CREATE TABLE documents(id INTEGER PRIMARY KEY, source TEXT NOT NULL UNIQUE,
                         found_at TEXT NOT NULL, format TEXT NOT NULL, digest INTEGER NOT NULL,
                         bytes INTEGER NOT NULL, passages INTEGER NOT NULL);
  CREATE INDEX documents_by_place ON documents(found_at);
  CREATE TABLE passages(id INTEGER PRIMARY KEY, document INTEGER NOT NULL,
                        first_line INTEGER NOT NULL, last_line INTEGER NOT NULL,
                        words INTEGER NOT NULL, heading TEXT NOT NULL, text TEXT NOT NULL);
  CREATE INDEX passages_by_document ON passages(document);
  CREATE TABLE free_ids(id INTEGER PRIMARY KEY);
  CREATE TABLE vectors(block INTEGER PRIMARY KEY, tiles BLOB NOT NULL);
  CREATE TABLE terms(term TEXT PRIMARY KEY, passages INTEGER NOT NULL) WITHOUT ROWID;
  CREATE VIRTUAL TABLE keywords USING fts5(terms, content = '', contentless_delete = 1,
                                           tokenize = 'ascii');
)";

// False for an empty file, which is what a process leaves if it is killed while making an index.
Result<bool> holds_index(Database& database) {
  SEDUM_ASSIGN(const std::int64_t application, database.integer("PRAGMA application_id"));
  SEDUM_ASSIGN(const std::int64_t changes, database.integer("PRAGMA schema_version"));
  if (application == 0 && changes == 0) return false;
  if (application != kApplicationId) {
    return fail(ErrorKind::kCorrupt, "{} is not a Sedum index; choose another folder",
                database.path());
  }
  SEDUM_TRY(check_version(database));
  return true;
}

Status create_tables(Database& database, const ModelIdentity& model) {
  // Where two connections make this change at once, SQLite fails one of them.
  SEDUM_TRY(
      database.run_script_with_retries("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL"));
  return database.writing([&]() -> Status {
    SEDUM_ASSIGN(const bool already_exists, holds_index(database));
    if (already_exists) return {};
    SEDUM_TRY(database.run_script(formatted("PRAGMA application_id = {}; PRAGMA user_version = {};",
                                            kApplicationId, kFormatVersion)));
    SEDUM_TRY(database.run_script(kTables));
    return database.run(
        "INSERT INTO summary(model, fingerprint, query_prompt, document_prompt, passages, words)"
        " VALUES(?, ?, ?, ?, 0, 0)",
        {model.name, bytes_of(std::span(model.fingerprint)), model.prompts.query,
         model.prompts.document});
  });
}

}  // namespace

Status check_version(Database& database) {
  SEDUM_ASSIGN(const std::int64_t version, database.integer("PRAGMA user_version"));
  if (version <= kFormatVersion) return {};
  return fail(ErrorKind::kUnsupported,
              "{} is an index of version {}, and this Sedum reads up to {}; update Sedum",
              database.path(), version, kFormatVersion);
}

Result<std::unique_ptr<Database>> open_database(const std::string& folder,
                                                const ModelIdentity* if_new) {
  const Error absent =
      fail(ErrorKind::kNotFound, "there is no index in {}; add documents to make one", folder);
  const std::string path = formatted("{}/{}", folder, kFileName);
  if (path_status(folder).kind == PathKind::kFile) {
    return fail(ErrorKind::kInvalidArgument, "{} is a file, and an index is a folder", folder);
  }
  if (if_new != nullptr) {
    SEDUM_TRY(make_folders(folder, FileAccess::kOwner));
    SEDUM_TRY(create_private_file(path));  // SQLite gives its log and journal the same mode.
  }
  if (if_new == nullptr && path_status(path).kind == PathKind::kMissing) return absent;

  SEDUM_ASSIGN(std::unique_ptr<Database> database, Database::open(path));
  SEDUM_TRY(database->run_script(kConnectionSettings));
  bool exists = false;
  SEDUM_TRY(database->reading([&]() -> Status {
    SEDUM_ASSIGN(exists, holds_index(*database));
    return {};
  }));
  if (!exists && if_new == nullptr) return absent;
  if (!exists) SEDUM_TRY(create_tables(*database, *if_new));
  SEDUM_TRY(prepare_for_postings(*database));
  return database;
}

Result<ModelIdentity> read_identity(Database& database) {
  ModelIdentity model;
  constexpr const char* kSql =
      "SELECT model, fingerprint, query_prompt, document_prompt FROM summary";
  SEDUM_TRY(database.for_rows(kSql, {}, [&](const Row& row) {
    model.name = row.text(0);
    model.prompts = {row.text(2), row.text(3)};
    const Bytes bytes = row.blob(1);
    for (std::size_t offset = 0; offset + sizeof(float) <= bytes.size(); offset += sizeof(float)) {
      model.fingerprint.push_back(read_unaligned<float>(&bytes[offset]));
    }
  }));
  if (model.fingerprint.empty()) return database.damaged("it does not say what its model is");
  return model;
}

}  // namespace sedum::retrieval
