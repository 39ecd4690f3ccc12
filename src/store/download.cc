#include "store/download.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/ascii.h"
#include "base/build.h"
#include "base/json.h"
#include "checkpoint/gguf_file.h"
#include "checkpoint/gguf_towers.h"
#include "checkpoint/side_files.h"
#include "checkpoint/unsupported.h"
#include "platform/folder.h"
#include "store/gguf_choice.h"
#include "store/transfer.h"

namespace sedum::store {
namespace {

constexpr const char* kSmallFiles[] = {
    "config.json",           "generation_config.json",    "tokenizer.json",
    "tokenizer_config.json", "special_tokens_map.json",   "chat_template.jinja",
    "chat_template.json",    "preprocessor_config.json",  "processor_config.json",
    "modules.json",          "sentence_bert_config.json", "config_sentence_transformers.json",
};
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";
constexpr std::uint64_t kMaxIndexBytes = 64 << 20;

std::string local_path_of(const RemoteFile& file, const std::string& folder) {
  return formatted("{}/{}", folder, file.path.substr(file.path.rfind('/') + 1));
}

Status make_room_for(const std::vector<RemoteFile>& files, const std::string& folder) {
  SEDUM_TRY(make_folders(folder));
  double needed = 0;
  for (const RemoteFile& file : files)
    needed += file.size - std::min(file.size, path_status(local_path_of(file, folder)).size);
  return check_space(needed, folder);
}

Status download_all(const Repository& repository, const std::vector<RemoteFile>& files,
                    const std::string& folder) {
  SEDUM_TRY(make_room_for(files, folder));
  for (const RemoteFile& file : files)
    SEDUM_TRY(transfer(repository, file, local_path_of(file, folder)));
  return {};
}

// Whether the cache's snapshot has all of them intact, and so can be converted where it is.
Result<bool> are_in_snapshot(const Repository& repository, const std::vector<RemoteFile>& files) {
  const HubCache& cache = repository.cache();
  const auto is_there = [&](const RemoteFile& file) { return cache.is_in_snapshot(file); };
  if (!std::ranges::all_of(files, is_there)) return false;
  for (const RemoteFile& file : files) {
    SEDUM_ASSIGN(const bool is_usable, is_intact(repository, file, cache.find(file)));
    if (!is_usable) return false;
  }
  return true;
}

Result<std::vector<RemoteFile>> shards_of(const Listing& listing, const std::string& folder) {
  SEDUM_ASSIGN(const std::string text, read_file(folder + "/" + kShardIndex, kMaxIndexBytes));
  // Json keeps keys in a list, which is slow to build with one key for every tensor.
  const auto index = SortedJson::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto tensors = index.find("weight_map");
  if (tensors == index.end() || !tensors->is_object() || tensors->empty()) {
    return fail(ErrorKind::kUnsupported, "{} has no weight_map", kShardIndex);
  }

  std::set<std::string> names;
  for (const auto& shard : *tensors)
    names.insert(shard.is_string() ? shard.get<std::string>() : "");
  std::vector<RemoteFile> shards;
  for (const std::string& name : names) {
    if (!is_plain_name(name) || !listing.contains(name)) {
      return fail(ErrorKind::kUnsupported, "{} names '{}', which is not a file beside it",
                  kShardIndex, name);
    }
    shards.push_back(listing.at(name));
  }
  return shards;
}

// An embedding model keeps its pooling and its dense layers in folders of their own. Their files
// are added to `all`.
Status download_modules(const Repository& repository, const std::string& commit,
                        const std::string& folder, std::vector<RemoteFile>& all) {
  // Checking the checkpoint will say what is wrong with a list that cannot be read.
  const Result<std::vector<Module>> modules = read_modules(folder);
  for (const Module& module : modules.ok() ? *modules : std::vector<Module>()) {
    if (module.kind == Module::Kind::kNormalize) continue;
    SEDUM_ASSIGN(const Listing listing, repository.list(commit, module.folder));
    std::vector<RemoteFile> files;
    for (const char* name : {"config.json", kWeights}) {
      const auto found = listing.find(formatted("{}/{}", module.folder, name));
      if (found != listing.end()) files.push_back(found->second);
    }
    SEDUM_TRY(download_all(repository, files, formatted("{}/{}", folder, module.folder)));
    all.insert(all.end(), files.begin(), files.end());
  }
  return {};
}

Error no_checkpoint(const Repository& repository, const Listing& listing) {
  if (const std::string file = gguf_file_tagged(listing, kDefaultTag); !file.empty()) {
    return fail(ErrorKind::kInvalidArgument, "{0} holds GGUF files; name one, such as {0}/{1}",
                repository.name(), file);
  }
  std::vector<std::string> names;
  for (const auto& [path, file] : listing) names.push_back(path);
  if (const Status format = check_published_format(names); !format.ok())
    return about(repository.name(), format.error());
  const char* missing = listing.contains("config.json") ? kWeights : "config.json";
  return repository.lacks(
      missing, fail(ErrorKind::kUnsupported,
                    "{} has no {}; give a repository with a Transformers checkpoint in safetensors "
                    "(PyTorch files are not supported)",
                    repository.name(), missing));
}

// The file itself, or all the parts of a split GGUF file.
Result<std::vector<RemoteFile>> parts_of(const Repository& repository, const std::string& commit,
                                         const std::string& path) {
  const std::size_t slash = path.rfind('/');
  SEDUM_ASSIGN(const Listing listing,
               repository.list(commit, slash == path.npos ? "" : path.substr(0, slash)));
  std::vector<RemoteFile> files;
  for (const std::string& part : gguf_parts(path)) {
    if (!listing.contains(part)) {
      return repository.lacks(part, fail(ErrorKind::kNotFound, "{} has no file {}; check the name",
                                         repository.name(), part));
    }
    files.push_back(listing.at(part));
  }
  return files;
}

// The file with a GGUF model's towers, if the top of the repository has one. Of several, one that
// is in the cache saves a download.
Result<std::vector<RemoteFile>> companion_of(const Repository& repository,
                                             const std::string& commit) {
  std::vector<RemoteFile> chosen;
  if (!kHasImages) return chosen;
  SEDUM_ASSIGN(const Listing listing, repository.list(commit, ""));
  std::vector<std::string> names;
  for (const auto& [name, file] : listing) {
    if (is_plain_name(name)) names.push_back(name);
  }
  for (const std::string& name : companion_names(std::move(names))) {
    const RemoteFile& file = listing.at(name);
    if (repository.cache().is_in_snapshot(file)) return std::vector{file};
    if (chosen.empty() && !repository.is_offline()) chosen.push_back(file);
  }
  return chosen;
}

}  // namespace

Status check_space(double needed, const std::string& folder) {
  constexpr double kMebibyte = 1 << 20;
  const std::optional<std::uint64_t> available = free_space(folder);
  if (!available || needed <= *available) return {};
  return fail(ErrorKind::kIo,
              "the download needs {:.0f} MiB and the store's disk has {:.0f} MiB free; {}",
              needed / kMebibyte, *available / kMebibyte,
              kIsWeb ? "remove a stored model, or free some disk space"
                     : "free some disk space, or set SEDUM_HOME to a folder on another disk");
}

Result<std::string> download_checkpoint(const Repository& repository, const std::string& commit,
                                        const std::string& folder,
                                        const std::function<Status(const std::string&)>& check) {
  SEDUM_ASSIGN(const Listing listing, repository.list(commit, ""));
  const bool is_sharded = !listing.contains(kWeights);
  if (!listing.contains("config.json") || (is_sharded && !listing.contains(kShardIndex)))
    return no_checkpoint(repository, listing);

  std::vector<RemoteFile> files;
  for (const char* name : kSmallFiles) {
    if (listing.contains(name)) files.push_back(listing.at(name));
  }
  if (is_sharded) files.push_back(listing.at(kShardIndex));
  SEDUM_TRY(download_all(repository, files, folder));
  if constexpr (kHasEmbeddings) SEDUM_TRY(download_modules(repository, commit, folder, files));
  SEDUM_TRY(check(folder));

  const Result<std::vector<RemoteFile>> weights =
      is_sharded ? shards_of(listing, folder) : std::vector{listing.at(kWeights)};
  if (!weights.ok()) return about(repository.name(), weights.error());
  files.insert(files.end(), weights->begin(), weights->end());
  SEDUM_ASSIGN(const bool is_cached, are_in_snapshot(repository, files));
  if (is_cached) return repository.cache().snapshot(commit);
  SEDUM_TRY(download_all(repository, *weights, folder));
  return folder;
}

Result<std::string> download_file(const Repository& repository, const std::string& commit,
                                  const std::string& path, const std::string& folder) {
  SEDUM_ASSIGN(const std::vector<RemoteFile> files, parts_of(repository, commit, path));
  SEDUM_TRY(download_all(repository, files, folder));
  return local_path_of(files[0], folder);
}

Result<std::string> download_gguf(const Repository& repository, const std::string& commit,
                                  const std::string& path, const std::string& folder,
                                  const HeaderCheck& check) {
  SEDUM_ASSIGN(const std::vector<RemoteFile> parts, parts_of(repository, commit, path));
  SEDUM_ASSIGN(std::vector<RemoteFile> files, companion_of(repository, commit));
  files.insert(files.end(), parts.begin(), parts.end());
  SEDUM_ASSIGN(const bool is_cached, are_in_snapshot(repository, files));
  if (is_cached) return repository.cache().find(parts[0]);

  SEDUM_TRY(make_room_for(files, folder));
  std::string first = local_path_of(parts[0], folder);
  const std::uint64_t largest = std::ranges::max(parts, {}, &RemoteFile::size).size;
  for (std::uint64_t bytes = kFirstHeaderBytes; bytes < largest; bytes *= 2) {
    for (const RemoteFile& file : files)
      SEDUM_TRY(transfer_start(repository, file, local_path_of(file, folder), bytes));
    SEDUM_ASSIGN(const HeaderVerdict verdict, check(first));
    if (verdict == HeaderVerdict::kCut) continue;
    if (verdict == HeaderVerdict::kAlone && files.size() > parts.size()) {
      SEDUM_TRY(remove_tree(local_path_of(files[0], folder)));
      files = parts;
    }
    break;
  }
  SEDUM_TRY(download_all(repository, files, folder));
  return first;
}

}  // namespace sedum::store
