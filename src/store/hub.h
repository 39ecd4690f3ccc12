// One model repository on the Hugging Face Hub, or on a server that answers as it does.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "base/json.h"
#include "base/progress.h"
#include "base/result.h"
#include "http/client.h"
#include "store/digest.h"
#include "store/settings.h"

namespace sedum::store {

struct RemoteFile {
  std::string path;  // Inside the repository.
  std::string commit;
  std::uint64_t size;
  DigestKind digest_kind;
  std::string digest;
};

using Listing = std::map<std::string, RemoteFile>;

class Repository {
 public:
  // Makes no request. Fails if the settings do not allow one.
  static Result<Repository> open(const Settings& settings, std::string name, Progress progress);

  const std::string& name() const { return name_; }
  const Progress& progress() const { return progress_; }
  std::chrono::milliseconds retry_delay() const { return retry_delay_; }

  // The commit at the head of the main branch. Everything else is asked for by commit, so that a
  // push in the middle of a pull cannot mix two versions.
  Result<std::string> latest_commit() const;
  // The files directly inside `folder`, which is empty for the top.
  Result<Listing> list(const std::string& commit, const std::string& folder) const;

  // One attempt at a file's content. Each part of its path must pass is_plain_name.
  Status get(const RemoteFile& file, const std::vector<HttpHeader>& headers,
             const HttpReceiver& receiver) const;
  // The error for an HTTP status that is not a success, with what to do about it.
  Error status_error(const HttpHead& head) const;

 private:
  Repository() = default;

  Url url_of(const std::string& path) const;
  struct Page;
  Result<Page> get_page(const Url& url) const;
  Error malformed(std::string_view what) const;

  HttpClient client_;
  Url endpoint_;
  std::string name_;
  Progress progress_;
  std::chrono::milliseconds retry_delay_{};
};

bool is_commit(std::string_view text);

}  // namespace sedum::store
