#include "store/source.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/ascii.h"
#include "base/checksum.h"
#include "checkpoint/gguf_file.h"
#include "checkpoint/gguf_towers.h"
#include "checkpoint/side_files.h"
#include "checkpoint/unsupported.h"
#include "platform/folder.h"
#include "platform/path.h"
#include "store/catalogue.h"
#include "store/gguf_choice.h"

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
    SEDUM_ASSIGN(const std::vector<std::string> names, list_folder(name));
    if (const Status format = check_published_format(names); !format.ok())
      return about(name, format.error());
    return fail(ErrorKind::kNotFound,
                "{} has no config.json; give the folder of a Hugging Face checkpoint", name);
  }
  SEDUM_ASSIGN(std::string path, canonical_path(name));
  return Source{Source::Kind::kFolder, std::move(path)};
}

bool has_gguf_extension(std::string_view name) { return lower_case(name).ends_with(".gguf"); }

// What follows the host in an address of the Hub, with or without a scheme. Empty for any other
// text.
std::string_view path_on_hub(std::string_view text) {
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  for (const std::string_view optional : {"https://", "http://", "www."}) {
    if (rest.starts_with(optional)) rest.remove_prefix(optional.size());
  }
  if (!rest.starts_with("hf.co/") && !rest.starts_with("huggingface.co/")) return {};
  text.remove_prefix(text.size() - rest.size() + rest.find('/') + 1);
  text = text.substr(0, text.find_first_of("?#"));
  return text.substr(0, text.find_last_not_of('/') + 1);
}

// The name of what a page of the Hub shows: a repository, or a file in it.
Result<std::string> name_of_page(std::string_view path) {
  const std::vector<std::string_view> parts = split_path(path);
  if (parts.size() < 2) return std::string(path);
  std::string name = formatted("{}/{}", parts[0], parts[1]);
  const bool has_revision =
      parts.size() > 3 && (parts[2] == "tree" || parts[2] == "blob" || parts[2] == "resolve");
  if (has_revision && parts[3] != "main") {
    return fail(ErrorKind::kInvalidArgument,
                "only the main branch of {} can be pulled; for {:.80}, give the URL that downloads "
                "a GGUF file, or download the checkpoint and give its folder",
                name, parts[3]);
  }
  for (std::size_t index = has_revision ? 4 : 2; index < parts.size(); ++index)
    name += formatted("/{}", parts[index]);
  // Ollama and llama.cpp choose a file when they are given such a repository.
  const bool is_untagged = name.find(':') == name.npos && name.find('/') == name.rfind('/');
  if (is_untagged && lower_case(name).ends_with("-gguf")) name += formatted(":{}", kDefaultTag);
  return name;
}

Result<Source> identify_on_hub(const std::string& name) {
  if (const Json* entry = catalogue_entry_named(name))
    return identify_on_hub(entry->at("repository"));
  if (const std::size_t colon = name.find(':'); colon != name.npos) {
    const std::string repository = name.substr(0, colon);
    std::string tag = name.substr(colon + 1);
    const std::vector<std::string_view> names = split_path(repository);
    if (names.size() == 2 && std::ranges::all_of(names, is_plain_name) && is_plain_name(tag)) {
      if (has_gguf_extension(tag)) return identify_on_hub(formatted("{}/{}", repository, tag));
      if (lower_case(tag) == "latest" || lower_case(tag) == kDefaultTag) tag = kDefaultTag;
      return Source{.kind = Source::Kind::kHubGgufFile,
                    .name = formatted("{}:{}", repository, tag),
                    .repository = repository,
                    .tag = tag};
    }
  }
  const std::vector<std::string_view> parts = split_path(name);
  const bool is_file = name.ends_with(".sedum") || has_gguf_extension(name);
  if (std::ranges::all_of(parts, is_plain_name)) {
    // Some repositories are named like a file, but a path that is missing is far more likely.
    if (parts.size() == 2 && !is_file) return Source{Source::Kind::kHubCheckpoint, name, name};
    if (parts.size() > 2 && is_file) {
      const std::size_t end = parts[0].size() + 1 + parts[1].size();
      const std::string first = gguf_parts(name)[0];
      return Source{
          has_gguf_extension(name) ? Source::Kind::kHubGgufFile : Source::Kind::kHubModelFile,
          first, name.substr(0, end), first.substr(end + 1)};
    }
  }
  if (const auto meant = nearest_catalogue_name(name); meant && !is_file) {
    return fail(ErrorKind::kNotFound, "there is no model named '{}'; did you mean {}?", name,
                *meant);
  }
  return fail(
      ErrorKind::kNotFound,
      "there is no model at '{}'; give a name from `sedum models`, a .sedum or .gguf file, a "
      "checkpoint folder or a Hugging Face owner/name",
      name);
}

}  // namespace

std::string name_of_url(const std::string& text) {
  constexpr std::size_t kChecksumDigits = 16;
  const std::optional<Url> url = Url::parse(text);
  if (!url) return text;
  std::string name = formatted("{}://{}", url->scheme, url->label());
  if (name != url->text()) return formatted("{}#{:016x}", name, checksum(bytes_of(url->text())));
  const std::string_view fragment = std::string_view(text).substr(text.find('#') + 1);
  return is_hex(fragment, kChecksumDigits) ? formatted("{}#{}", name, fragment) : name;
}

Result<Source> identify(const std::string& name) {
  const std::string lower = lower_case(name);
  const bool is_url = lower.starts_with("http://") || lower.starts_with("https://");
  // A URL that downloads a file is fetched as it is, whatever its revision.
  if (const std::string_view page = path_on_hub(name);
      !page.empty() && (is_url ? page.find("/resolve/") == page.npos
                               : path_status(name).kind == PathKind::kMissing)) {
    SEDUM_ASSIGN(const std::string shown, name_of_page(page));
    return identify_on_hub(shown);
  }
  if (is_url) {
    if (const std::optional<Url> url = Url::parse(name))
      return Source{.kind = Source::Kind::kUrl, .name = name_of_url(name), .url = *url};
    return fail(ErrorKind::kInvalidArgument, "the model's URL is malformed; a space must be %20");
  }
  const PathKind kind = path_status(name).kind;
  if (kind == PathKind::kFolder) return identify_folder(name);
  if (kind == PathKind::kMissing) return identify_on_hub(name);
  if (has_gguf_extension(name) || is_gguf_file(name)) {
    // Only the folder is resolved: in a cache of links, the parts' own names are hashes.
    const std::string first = gguf_parts(name)[0];
    const std::size_t start = start_of_name(first);
    SEDUM_ASSIGN(const std::string folder, canonical_path(first.substr(0, start) + "."));
    return Source{Source::Kind::kGgufFile, formatted("{}/{}", folder, first.substr(start))};
  }
  if (is_checkpoint_file(name)) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is only part of a checkpoint; give the folder that holds it", name);
  }
  return Source{Source::Kind::kModelFile, name};
}

Result<std::string> fingerprint_of(const Source& source, Companions companions) {
  std::string summary;
  const auto add = [&](const std::string& name, const std::string& path) {
    const PathStatus status = path_status(path);
    summary += formatted("{}/{}/{}/", name, status.size, status.modified);
  };
  if (source.kind == Source::Kind::kGgufFile) {
    for (const std::string& part : gguf_parts(source.name)) add("", part);
    if (companions == Companions::kCounted) {
      summary += "companions/";
      for (const std::string& path : companions_beside(source.name)) add("", path);
    }
  } else {
    SEDUM_ASSIGN(const std::vector<std::string> names, list_folder(source.name));
    // Converting the checkpoint will say what is wrong with a list that cannot be read.
    const Result<std::vector<Module>> modules = read_modules(source.name);
    for (const std::string& name : names) {
      const std::string path = formatted("{}/{}", source.name, name);
      if (is_checkpoint_file(name)) add(name, path);
      // An embedding model's pooling and dense layers are in folders of their own.
      const bool is_module =
          modules.ok() && std::ranges::count(*modules, name, &Module::folder) > 0;
      if (!is_module || path_status(path).kind != PathKind::kFolder) continue;
      SEDUM_ASSIGN(const std::vector<std::string> inner, list_folder(path));
      for (const std::string& file : inner) add(file, formatted("{}/{}", path, file));
    }
  }
  return formatted("{:016x}", checksum(bytes_of(summary)));
}

}  // namespace sedum::store
