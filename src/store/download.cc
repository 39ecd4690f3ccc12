#include "store/download.h"

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/ascii.h"
#include "base/build.h"
#include "base/json.h"
#include "checkpoint/gguf_file.h"
#include "checkpoint/side_files.h"
#include "platform/folder.h"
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

// A full disk is reported at the start, and not an hour into the download.
Status check_space(const std::vector<RemoteFile>& files, const std::string& folder) {
  constexpr double kMebibyte = 1 << 20;
  double needed = 0;  // Sizes come from the server, and a double cannot overflow.
  for (const RemoteFile& file : files) {
    needed += file.size - std::min(file.size, path_status(local_path_of(file, folder)).size);
  }
  const std::optional<std::uint64_t> available = free_space(folder);
  if (!available || needed <= *available) return {};
  return fail(ErrorKind::kIo,
              "the download needs {:.0f} MiB and the store's disk has {:.0f} MiB free; free some "
              "disk space, or set SEDUM_HOME to a folder on another disk",
              needed / kMebibyte, *available / kMebibyte);
}

Status download_all(const Repository& repository, const std::vector<RemoteFile>& files,
                    const std::string& folder) {
  SEDUM_TRY(make_folders(folder));
  SEDUM_TRY(check_space(files, folder));
  for (const RemoteFile& file : files)
    SEDUM_TRY(transfer(repository, file, local_path_of(file, folder)));
  return {};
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

// An embedding model keeps its pooling and its dense layers in folders of their own.
Status download_modules(const Repository& repository, const std::string& commit,
                        const std::string& folder) {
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
  }
  return {};
}

// The file to name in an error, as an example. Empty if there is none.
std::string suggested_gguf_file(const Listing& listing) {
  for (const char* wanted : {"q4_k_m", "q4_0", ""}) {
    for (const auto& [path, file] : listing) {
      const std::string name = lower_case(path);
      if (name.ends_with(".gguf") && name.find(wanted) != name.npos) return path;
    }
  }
  return "";
}

}  // namespace

Status download_checkpoint(const Repository& repository, const std::string& commit,
                           const std::string& folder,
                           const std::function<Status(const std::string&)>& check) {
  SEDUM_ASSIGN(const Listing listing, repository.list(commit, ""));
  const bool is_sharded = !listing.contains(kWeights);
  if (!listing.contains("config.json") || (is_sharded && !listing.contains(kShardIndex))) {
    if (const std::string file = suggested_gguf_file(listing); !file.empty()) {
      return fail(ErrorKind::kInvalidArgument, "{0} holds GGUF files; name one, such as {0}/{1}",
                  repository.name(), file);
    }
    return fail(ErrorKind::kUnsupported,
                "{} has no {}; give a repository with a Transformers checkpoint in safetensors "
                "(PyTorch files are not supported)",
                repository.name(), listing.contains("config.json") ? kWeights : "config.json");
  }

  std::vector<RemoteFile> small_files;
  for (const char* name : kSmallFiles) {
    if (listing.contains(name)) small_files.push_back(listing.at(name));
  }
  if (is_sharded) small_files.push_back(listing.at(kShardIndex));
  SEDUM_TRY(download_all(repository, small_files, folder));
  if constexpr (!kChatOnly) SEDUM_TRY(download_modules(repository, commit, folder));
  SEDUM_TRY(check(folder));

  if (!is_sharded) return download_all(repository, {listing.at(kWeights)}, folder);
  const Result<std::vector<RemoteFile>> shards = shards_of(listing, folder);
  if (!shards.ok()) return about(repository.name(), shards.error());
  return download_all(repository, *shards, folder);
}

Result<std::string> download_file(const Repository& repository, const std::string& commit,
                                  const std::string& path, const std::string& folder) {
  const std::size_t slash = path.rfind('/');
  SEDUM_ASSIGN(const Listing listing,
               repository.list(commit, slash == path.npos ? "" : path.substr(0, slash)));
  std::vector<RemoteFile> files;
  for (const std::string& part : gguf_parts(path)) {
    if (!listing.contains(part)) {
      return fail(ErrorKind::kNotFound, "{} has no file {}; check the name", repository.name(),
                  part);
    }
    files.push_back(listing.at(part));
  }
  SEDUM_TRY(download_all(repository, files, folder));
  return local_path_of(listing.at(path), folder);
}

}  // namespace sedum::store
