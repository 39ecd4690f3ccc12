// One model repository on the Hugging Face Hub, or on a server that answers as it does.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/json.h"
#include "base/progress.h"
#include "base/result.h"
#include "http/client.h"
#include "store/hub_cache.h"
#include "store/settings.h"

namespace sedum::store {

class Repository {
 public:
  // Makes no request. If the settings do not allow one, the repository is what Hugging Face's
  // cache holds of it, and this fails if that is nothing.
  static Result<Repository> open(const Settings& settings, std::string name, Progress progress);

  const std::string& name() const { return name_; }
  const Progress& progress() const { return progress_; }
  std::chrono::milliseconds retry_delay() const { return settings_.retry_delay; }
  const HubCache& cache() const { return cache_; }
  bool is_offline() const { return offline_.has_value(); }

  // The commit at the head of the main branch. Everything else is asked for by commit, so that a
  // push in the middle of a pull cannot mix two versions. If the Hub cannot be reached, this and
  // all later answers come from the cache.
  Result<std::string> latest_commit();
  // The files and folders directly inside `folder`, which is empty for the top.
  Result<Listing> list(const std::string& commit, const std::string& folder) const;

  // One attempt at a file's content. Each part of its path must pass is_plain_name.
  Status get(const RemoteFile& file, const std::vector<HttpHeader>& headers,
             const HttpReceiver& receiver) const;
  // The error for an HTTP status that is not a success, with what to do about it.
  Error status_error(const HttpHead& head) const;
  // The error for a file that a listing lacks. A listing from the cache may just be incomplete.
  Error lacks(std::string_view path, Error otherwise) const;

 private:
  Repository() = default;

  Url url_of(const std::string& path) const;
  struct Page;
  Result<Page> get_page(const Url& url) const;
  Error not_cached(std::string_view path) const;
  Error malformed(std::string_view what) const;

  Settings settings_;
  Url endpoint_;
  std::string name_;
  Progress progress_;
  HubCache cache_;
  std::optional<Error> offline_;  // Why the Hub cannot be asked.
};

}  // namespace sedum::store
