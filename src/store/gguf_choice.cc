#include "store/gguf_choice.h"

#include <algorithm>
#include <vector>

#include "checkpoint/gguf_file.h"
#include "checkpoint/gguf_towers.h"

namespace sedum::store {
namespace {

// The GGUF files that hold a model, or the first part of one.
std::vector<std::string> model_files(const Listing& listing) {
  std::vector<std::string> paths;
  for (const auto& [path, file] : listing) {
    const std::string name = lower_case(path.substr(path.rfind('/') + 1));
    if (!name.ends_with(".gguf") || !is_plain_name(name) || is_companion_name(name)) continue;
    if (gguf_parts(path)[0] == path) paths.push_back(path);
  }
  return paths;
}

// An underscore may come before a tag but not after it, so that Q4_0 does not match Q4_0_4_8.
bool has_tag(const std::string& path, std::string_view tag) {
  const std::string name = lower_case(path);
  for (std::size_t at = name.find(tag); at != name.npos; at = name.find(tag, at + 1)) {
    const char next = name[at + tag.size()];
    const bool starts_word = at == 0 || !is_alphanumeric(name[at - 1]);
    if (starts_word && (next == '.' || next == '-' || next == '/')) return true;
  }
  return false;
}

}  // namespace

std::string gguf_file_tagged(const Listing& listing, std::string_view tag) {
  // The shortest name is the plain one, where another adds a variant such as "UD-".
  std::vector<std::string> paths = model_files(listing);
  std::ranges::stable_sort(paths, {}, &std::string::size);
  const auto tagged = [&](std::string_view wanted) {
    const auto found =
        std::ranges::find_if(paths, [&](const std::string& path) { return has_tag(path, wanted); });
    return found == paths.end() ? "" : *found;
  };
  if (tag != kDefaultTag) return tagged(lower_case(tag));
  for (const char* usual : {"q4_k_m", "q4_0", "q8_0"}) {
    if (std::string path = tagged(usual); !path.empty()) return path;
  }
  // A quantiser's importance matrix is a GGUF file too.
  std::erase_if(paths, [](const std::string& path) { return path.find("imatrix") != path.npos; });
  return paths.empty() ? "" : paths[0];
}

Result<std::string> choose_gguf_file(const Repository& repository, const std::string& commit,
                                     const std::string& tag) {
  SEDUM_ASSIGN(Listing listing, repository.list(commit, ""));
  // The parts of a large model are often in a folder that is named for its quantisation.
  const std::string wanted = tag == kDefaultTag ? "q4_k_m" : lower_case(tag);
  const auto folder = std::ranges::find_if(listing, [&](const auto& entry) {
    const std::string& path = entry.first;
    return path.ends_with('/') && is_plain_name(path.substr(0, path.size() - 1)) &&
           has_tag(path, wanted);
  });
  if (folder != listing.end()) {
    const std::string& path = folder->first;
    SEDUM_ASSIGN(Listing inner, repository.list(commit, path.substr(0, path.size() - 1)));
    listing.merge(inner);
  }
  if (std::string path = gguf_file_tagged(listing, tag); !path.empty()) return path;

  std::string known;
  for (const std::string& path : model_files(listing)) known += (known.empty() ? "" : ", ") + path;
  if (known.empty()) {
    return fail(ErrorKind::kNotFound,
                "{0} has no GGUF file of a model; for its checkpoint, give just {0}",
                repository.name());
  }
  return fail(ErrorKind::kNotFound, "{} has no GGUF file for {}; it has {:.1500}",
              repository.name(), tag, known);
}

}  // namespace sedum::store
