#include "store/source.h"

#include <algorithm>
#include <vector>

#include "base/checksum.h"
#include "platform/folder.h"
#include "store/ascii.h"

namespace sedum::store {
namespace {

std::vector<std::string_view> split_path(std::string_view path) {
  std::vector<std::string_view> parts;
  for (std::size_t slash = 0; slash != path.npos; path.remove_prefix(slash + 1)) {
    slash = path.find('/');
    parts.push_back(path.substr(0, slash));
  }
  return parts;
}

bool is_checkpoint_file(std::string_view name) {
  return name.ends_with(".json") || name.ends_with(".jinja") || name.ends_with(".safetensors");
}

Result<Source> identify_folder(const std::string& name) {
  if (path_status(name + "/config.json").kind == PathKind::kMissing) {
    return fail(ErrorKind::kNotFound,
                "{} has no config.json; give the folder of a Hugging Face checkpoint", name);
  }
  SEDUM_ASSIGN(std::string path, canonical_path(name));
  return Source{Source::Kind::kFolder, std::move(path)};
}

Result<Source> identify_on_hub(const std::string& name) {
  const std::vector<std::string_view> parts = split_path(name);
  const bool is_model_file = name.ends_with(".sedum");
  if (std::ranges::all_of(parts, is_plain_name)) {
    if (parts.size() == 2 && !is_model_file) {
      return Source{Source::Kind::kHubCheckpoint, name, name};
    }
    if (parts.size() > 2 && is_model_file) {
      const std::size_t end = parts[0].size() + 1 + parts[1].size();
      return Source{Source::Kind::kHubModelFile, name, name.substr(0, end), name.substr(end + 1)};
    }
  }
  return fail(ErrorKind::kNotFound,
              "there is no model at '{}'; give a .sedum file, a checkpoint folder or a Hugging "
              "Face owner/name",
              name);
}

}  // namespace

Result<Source> identify(const std::string& name) {
  const PathKind kind = path_status(name).kind;
  if (kind == PathKind::kFolder) return identify_folder(name);
  if (lower_case(name).ends_with(".gguf")) {
    return fail(ErrorKind::kUnsupported,
                "{}: GGUF files are not supported; give the model's original safetensors "
                "checkpoint, as a folder or a Hugging Face owner/name",
                name);
  }
  if (kind == PathKind::kMissing) return identify_on_hub(name);
  if (is_checkpoint_file(name)) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is only part of a checkpoint; give the folder that holds it", name);
  }
  return Source{Source::Kind::kModelFile, name};
}

Result<std::string> fingerprint(const std::string& folder) {
  SEDUM_ASSIGN(const std::vector<std::string> names, list_folder(folder));
  std::string summary;
  for (const std::string& name : names) {
    if (!is_checkpoint_file(name)) continue;
    const PathStatus status = path_status(formatted("{}/{}", folder, name));
    summary += formatted("{}/{}/{}/", name, status.size, status.modified);
  }
  return formatted("{:016x}", checksum(bytes_of(summary)));
}

}  // namespace sedum::store
