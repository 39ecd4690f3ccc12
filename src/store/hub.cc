#include "store/hub.h"

#include <nlohmann/json.hpp>

#include "base/ascii.h"

namespace sedum::store {
namespace {

// A page lists 1,000 files in a few hundred kilobytes, and a folder holds 10,000 at most.
constexpr std::size_t kMaxPageBytes = 32 << 20;
constexpr int kMaxPages = 100;

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// The target of rel="next" in a Link header, or nothing.
std::string_view next_link(std::string_view links) {
  const std::size_t relation = links.find("rel=\"next\"");
  const std::size_t open = links.rfind('<', relation);
  if (relation == links.npos || open == links.npos) return {};
  return links.substr(open + 1, links.find('>', open) - open - 1);
}

std::optional<RemoteFile> read_file_entry(const Json& entry, const std::string& commit) {
  const bool is_large = entry.contains("lfs") && entry["lfs"].is_object();
  const Json& content = is_large ? entry["lfs"] : entry;
  if (!content.contains("size") || !content["size"].is_number_unsigned()) return std::nullopt;
  return RemoteFile{.path = text_at(entry, "path"),
                    .commit = commit,
                    .size = content["size"].get<std::uint64_t>(),
                    .digest_kind = is_large ? DigestKind::kSha256 : DigestKind::kGitBlob,
                    .digest = text_at(content, "oid")};
}

}  // namespace

struct Repository::Page {
  Json json;
  std::string next;
};

Result<Repository> Repository::open(const Settings& settings, std::string name, Progress progress) {
  Repository repository;
  repository.cache_ = HubCache(settings.hub_cache, name);
  if (const Status allowed = check_may_download(settings, name); !allowed.ok()) {
    const Error& refusal = allowed.error();
    if (refusal.kind != ErrorKind::kNotFound || repository.cache_.main_commit().empty())
      return refusal;
    repository.offline_ = refusal;
  }
  const std::optional<Url> endpoint = Url::parse(settings.endpoint);
  if (!endpoint) {
    return fail(ErrorKind::kInvalidArgument,
                "the endpoint '{}' is not an http:// or https:// address; check HF_ENDPOINT",
                settings.endpoint);
  }

  repository.settings_ = settings;
  repository.endpoint_ = *endpoint;
  repository.name_ = std::move(name);
  repository.progress_ = std::move(progress);
  return repository;
}

Result<std::string> Repository::latest_commit() {
  if (offline_) return cache_.main_commit();
  const Result<Page> page = get_page(url_of(formatted("api/models/{}/revision/main", name_)));
  if (!page.ok()) {
    std::string cached = cache_.main_commit();
    if (page.error().kind != ErrorKind::kNetwork || cached.empty()) return page.error();
    offline_ = page.error();
    return cached;
  }
  std::string commit = text_at(page->json, "sha");
  if (!is_commit(commit)) return malformed("names no commit");
  return commit;
}

Result<Listing> Repository::list(const std::string& commit, const std::string& folder) const {
  if (offline_) {
    Listing cached = cache_.list(commit, folder);
    if (cached.empty()) return *offline_;
    return cached;
  }
  Listing listing;
  std::optional<Url> url = url_of(
      formatted("api/models/{}/tree/{}{}{}", name_, commit, folder.empty() ? "" : "/", folder));
  for (int count = 0; url && count < kMaxPages; ++count) {
    SEDUM_ASSIGN(const Page page, get_page(*url));
    if (!page.json.is_array()) return malformed("is not a list of files");
    for (const Json& entry : page.json) {
      const std::string type = text_at(entry, "type");
      if (type == "directory") listing.emplace(text_at(entry, "path") + "/", RemoteFile());
      if (type != "file") continue;
      const std::optional<RemoteFile> file = read_file_entry(entry, commit);
      if (!file) return malformed("lists a file without its size");
      listing.emplace(file->path, *file);
    }
    if (page.next.empty()) return listing;

    // A mirror that passes the Hub's links on unchanged must still be the one that is asked.
    url = url->resolve(page.next);
    if (url && url->origin() != endpoint_.origin()) url = url_of(url->target.substr(1));
  }
  return malformed("has a list of files that does not end");
}

Status Repository::get(const RemoteFile& file, const std::vector<HttpHeader>& headers,
                       const HttpReceiver& receiver) const {
  if (offline_) return not_cached(file.path);
  return get_with_token(settings_,
                        url_of(formatted("{}/resolve/{}/{}", name_, file.commit, file.path)),
                        headers, receiver);
}

Error Repository::not_cached(std::string_view path) const {
  return fail(ErrorKind::kNotFound, "{} (the Hugging Face cache has no intact {})",
              offline_->message, path);
}

Error Repository::lacks(std::string_view path, Error otherwise) const {
  return offline_ ? not_cached(path) : std::move(otherwise);
}

Error Repository::status_error(const HttpHead& head) const {
  const std::string host = endpoint_.host();
  const std::string_view code = head.header("x-error-code");
  const std::string_view token_advice =
      settings_.token.empty() ? "set HF_TOKEN or run `hf auth login`"
      : settings_.is_saved_token
          ? "run `hf auth login` again, or set HF_TOKEN to a token that can read it"
          : "check that HF_TOKEN is valid and can read it";

  if (code == "GatedRepo") {
    return fail(ErrorKind::kNotFound, "{} is gated; accept its terms at {}://{}/{}, and {}", name_,
                endpoint_.scheme, host, name_, token_advice);
  }
  if (code == "RevisionNotFound" || code == "EntryNotFound") {
    return fail(ErrorKind::kNotFound,
                "{} on {} has no such {}; check the name, or remove the model from the store to "
                "pull its latest version",
                name_, host, code == "EntryNotFound" ? "file" : "revision");
  }
  // The Hub answers 401 for a missing repository too, so as not to reveal the private ones.
  if (head.status == 401 || head.status == 404) {
    return fail(
        ErrorKind::kNotFound,
        "{} was not found here or on {} (HTTP {}); check the name, and if it is private, {}", name_,
        host, head.status, token_advice);
  }
  if (head.status == 403) {
    return fail(ErrorKind::kNotFound, "{} denies access to {} (HTTP 403); {}", host, name_,
                token_advice);
  }
  return fail(ErrorKind::kNetwork, "{} answered HTTP {} for {}; {}try again later", host,
              head.status, name_, head.status == 429 ? "it is limiting requests, so " : "");
}

Url Repository::url_of(const std::string& path) const {
  Url url = endpoint_;
  url.target += (url.target.ends_with('/') ? "" : "/") + path;
  return url;
}

Result<Repository::Page> Repository::get_page(const Url& url) const {
  const auto check = [&] { return report(progress_, "download", name_, 0, 0); };
  Retries retries(settings_.retry_delay, check, progress_);
  std::string body;
  std::string next;
  const HttpReceiver receiver{
      .head = [&](const HttpHead& head) -> Status {
        retries.heed(head);
        if (head.status != 200) return status_error(head);
        body.clear();
        next = next_link(head.header("link"));
        return {};
      },
      .body = [&](Bytes bytes) -> Status {
        if (bytes.size() > kMaxPageBytes - body.size()) return malformed("is too large");
        body += text_of(bytes);
        return check();
      },
  };

  while (true) {
    const Status status = get_with_token(settings_, url, {}, receiver);
    if (status.ok()) break;
    SEDUM_TRY(retries.wait_after(status.error()));
  }
  Result<Json> json = parse_json(body);
  if (!json.ok()) return malformed("is not JSON");
  return Page{*std::move(json), std::move(next)};
}

Error Repository::malformed(std::string_view what) const {
  return fail(ErrorKind::kCorrupt,
              "the answer of {} about {} {}; check HF_ENDPOINT, and whether the network wants a "
              "sign-in",
              endpoint_.host(), name_, what);
}

}  // namespace sedum::store
