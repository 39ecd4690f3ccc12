#include "support/testing.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace sedum {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() : path_(fs::temp_directory_path() / "sedum modèle 模型 XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(std::string_view name, std::string_view content) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::size_t TemporaryFolder::entries() const {
  return std::distance(fs::directory_iterator(path_), fs::directory_iterator());
}

}  // namespace sedum
