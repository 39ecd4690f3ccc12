// Finds the documents under a folder.
#pragma once

#include <string>
#include <vector>

#include "base/progress.h"
#include "platform/reservation.h"

namespace sedum::retrieval {

struct FoundFile {
  std::string source;    // Its canonical path.
  std::string found_at;  // The same, unless a link led out of the folder to it.
  std::uint64_t bytes = 0;
};

struct Skipped {
  std::string source;
  Error error;
};

struct Walk {
  Reservation reservation;                 // For these lists, and for a report on each file.
  std::vector<FoundFile> files;            // Each once, however many links lead to it.
  std::vector<Skipped> unlisted;           // Folders that could not be read.
  std::vector<std::string> empty_folders;  // With nothing that is not hidden.
  std::vector<std::string> mount_points;   // Folders on another device than the one above.
  std::size_t ignored = 0;                 // Files of other kinds.
};

// Both paths are canonical. Hidden names, links that loop and the folder `avoided` are skipped.
Result<Walk> walk_folder(const std::string& root, const std::string& avoided,
                         const Progress& progress);

// What the paths under a folder start with.
inline std::string inside(const std::string& folder) {
  return folder.ends_with('/') ? folder : folder + "/";
}

}  // namespace sedum::retrieval
