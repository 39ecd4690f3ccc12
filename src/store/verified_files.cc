#include "store/verified_files.h"

#include <tuple>

#include "base/checksum.h"
#include "platform/file.h"
#include "platform/folder.h"

namespace sedum::store {
namespace {

// Empty if it cannot be read.
std::string read_verification(const std::string& path) {
  constexpr std::size_t kMaxBytes = 1 << 16;
  const Result<std::string> text = read_file(path, kMaxBytes);
  return text.ok() ? *text : "";
}

}  // namespace

Status VerifiedFiles::check(const std::string& path, const std::function<Status()>& verify) const {
  if (folder_.empty()) return verify();
  // The version is taken first, so that a write during the check is noticed at the next start.
  SEDUM_ASSIGN(const std::string version, file_version(path));
  SEDUM_ASSIGN(const std::string file, canonical_path(path));
  const std::string record = formatted("{}\n{}", version, file);
  const std::string place = formatted("{}/{:016x}", folder_, checksum(bytes_of(file)));
  if (read_verification(place) == record) return {};

  SEDUM_TRY(verify());
  prune();
  if (make_folders(folder_).ok()) std::ignore = replace_file(place, bytes_of(record));
  return {};
}

void VerifiedFiles::prune() const {
  const Result<std::vector<std::string>> names = list_folder(folder_);
  if (!names.ok()) return;
  for (const std::string& name : *names) {
    const std::string place = formatted("{}/{}", folder_, name);
    const std::string record = read_verification(place);
    const std::size_t newline = record.find('\n');
    if (newline == std::string::npos) continue;
    const PathStatus file = path_status(record.substr(newline + 1));
    if (file.kind == PathKind::kMissing && !file.is_hidden) std::ignore = remove_tree(place);
  }
}

}  // namespace sedum::store
