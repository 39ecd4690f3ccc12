#include "retrieval/walk.h"

#include <algorithm>
#include <set>

#include "platform/folder.h"
#include "retrieval/documents.h"

namespace sedum::retrieval {

Result<Walk> walk_folder(const std::string& root, const std::string& avoided,
                         const Progress& progress) {
  // A path is kept in several lists, and may come back in an error and in JSON.
  constexpr std::size_t kEntryBytes = 384;
  constexpr std::size_t kCopiesOfPath = 5;
  Walk walk;
  std::set<std::string> seen{root, avoided};
  std::vector<FoundFile> folders{{root, root}};
  for (std::size_t next = 0; next < folders.size(); ++next) {
    const FoundFile folder = std::move(folders[next]);
    SEDUM_TRY(report(progress, "list", folder.found_at, walk.files.size(), 0));
    const Result<std::vector<std::string>> names = list_folder(folder.source);
    if (!names.ok()) {
      if (next == 0) return names.error();
      walk.unlisted.push_back({folder.found_at, names.error()});
      continue;
    }

    const auto is_skipped = [&](const std::string& name) {
      return name.starts_with('.') || inside(folder.source) + name == avoided;
    };
    if (std::ranges::all_of(*names, is_skipped)) walk.empty_folders.push_back(folder.found_at);

    for (const std::string& name : *names) {
      if (name.starts_with('.')) continue;
      const std::string path = inside(folder.source) + name;
      const PathStatus status = path_status(path);
      const bool is_folder = status.kind == PathKind::kFolder;
      if (!is_folder && !format_of_file(name)) {
        if (status.is_hidden) {
          walk.unlisted.push_back(
              {inside(folder.found_at) + name, fail(ErrorKind::kIo, "cannot look at {}", path)});
        } else {
          ++walk.ignored;
        }
        continue;
      }
      // What cannot be resolved is kept, so that reading it says why.
      const Result<std::string> resolved = canonical_path(path);
      const std::string& source = resolved.ok() ? *resolved : path;
      const bool leads_up = is_folder && folder.source.starts_with(inside(source));
      if (leads_up || !seen.insert(source).second) continue;
      const bool is_within = source.starts_with(inside(root));
      SEDUM_TRY(walk.reservation.grow_to(walk.reservation.size() + kEntryBytes +
                                         kCopiesOfPath * source.size()));
      FoundFile found{source, is_within ? source : inside(folder.found_at) + name, status.size};
      if (is_folder && are_on_different_devices(folder.source, source)) {
        walk.mount_points.push_back(found.found_at);
      }
      (is_folder ? folders : walk.files).push_back(std::move(found));
    }
  }
  return walk;
}

}  // namespace sedum::retrieval
