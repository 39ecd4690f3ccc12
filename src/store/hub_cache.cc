#include "store/hub_cache.h"

#include <nlohmann/json.hpp>

#include "checkpoint/side_files.h"
#include "platform/folder.h"
#include "text/json_member.h"

namespace sedum::store {
namespace {

constexpr std::size_t kSha256Digits = 64;

bool is_digest(std::string_view text) { return is_commit(text) || is_hex(text, kSha256Digits); }

RemoteFile cached_file(std::string path, const std::string& commit, std::uint64_t size,
                       const std::string& digest) {
  const bool is_large = digest.size() == kSha256Digits;
  return {std::move(path), commit, size, is_large ? DigestKind::kSha256 : DigestKind::kGitBlob,
          digest};
}

// A folder that cannot be read is the same as a cache that lacks it.
std::vector<std::string> names_in(const std::string& folder) {
  Result<std::vector<std::string>> names = list_folder(folder);
  return names.ok() ? *std::move(names) : std::vector<std::string>();
}

bool has_size(const std::string& path, std::uint64_t size) {
  const PathStatus status = path_status(path);
  return status.kind == PathKind::kFile && status.size == size;
}

}  // namespace

// The Hub ignores case, and its client names the folder as the repository was typed.
HubCache::HubCache(const std::string& root, const std::string& repository) {
  if (root.empty()) return;
  const std::size_t slash = repository.find('/');
  const std::string wanted =
      formatted("models--{}--{}", repository.substr(0, slash), repository.substr(slash + 1));
  for (const std::string& name : names_in(root)) {
    if (name == wanted || (folder_.empty() && lower_case(name) == lower_case(wanted)))
      folder_ = formatted("{}/{}", root, name);
  }
}

std::string HubCache::main_commit() const {
  constexpr std::size_t kMaxRefBytes = 64;
  if (folder_.empty()) return "";
  const Result<std::string> commit = read_file(folder_ + "/refs/main", kMaxRefBytes);
  return commit.ok() && is_commit(*commit) ? *commit : "";
}

Listing HubCache::list(const std::string& commit, const std::string& folder) const {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  const std::optional<Listing> tree = read_tree(commit);
  if (!tree) return list_snapshot(commit, prefix);
  Listing listing;
  for (const auto& [path, file] : *tree) {
    if (!path.starts_with(prefix)) continue;
    const std::size_t slash = path.find('/', prefix.size());
    if (slash == path.npos) {
      listing.emplace(path, file);
    } else {
      listing.emplace(path.substr(0, slash + 1), RemoteFile());
    }
  }
  return listing;
}

std::optional<Listing> HubCache::read_tree(const std::string& commit) const {
  const Result<Json> tree = read_object(formatted("{}/trees/{}.json", folder_, commit));
  if (!tree.ok() || member(*tree, "format_version") != 1) return std::nullopt;
  Listing listing;
  for (const auto& [path, entry] : member(*tree, "files").items()) {
    const bool is_large = member(entry, "lfs_sha256").is_string();
    const Json& digest = member(entry, is_large ? "lfs_sha256" : "blob_id");
    const Json& size = member(entry, is_large ? "lfs_size" : "size");
    if (!digest.is_string() || !size.is_number_unsigned()) return std::nullopt;
    listing.emplace(path, cached_file(path, commit, size, digest));
  }
  return listing;
}

// A blob is named for its digest. It may itself be a link, into a store that repositories share.
Listing HubCache::list_snapshot(const std::string& commit, const std::string& prefix) const {
  std::map<std::string, std::string> digests;  // By canonical path.
  for (const std::string& name : names_in(folder_ + "/blobs")) {
    const Result<std::string> target = canonical_path(formatted("{}/blobs/{}", folder_, name));
    if (target.ok() && is_digest(name)) digests[*target] = name;
  }
  Listing listing;
  for (const std::string& name : names_in(formatted("{}/{}", snapshot(commit), prefix))) {
    const std::string path = prefix + name;
    const Result<std::string> target = canonical_path(formatted("{}/{}", snapshot(commit), path));
    if (!target.ok()) continue;
    const PathStatus status = path_status(*target);
    if (status.kind == PathKind::kFolder) listing.emplace(path + "/", RemoteFile());
    if (digests.contains(*target))
      listing.emplace(path, cached_file(path, commit, status.size, digests[*target]));
  }
  return listing;
}

std::string HubCache::snapshot(const std::string& commit) const {
  return formatted("{}/snapshots/{}", folder_, commit);
}

bool HubCache::is_in_snapshot(const RemoteFile& file) const {
  return !folder_.empty() &&
         has_size(formatted("{}/{}", snapshot(file.commit), file.path), file.size);
}

std::string HubCache::find(const RemoteFile& file) const {
  if (is_in_snapshot(file)) return formatted("{}/{}", snapshot(file.commit), file.path);
  std::string blob = formatted("{}/blobs/{}", folder_, file.digest);
  return !folder_.empty() && is_digest(file.digest) && has_size(blob, file.size) ? blob : "";
}

}  // namespace sedum::store
