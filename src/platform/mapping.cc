#include "platform/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/file.h"

namespace sedum {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace

Result<Mapping> Mapping::of_file(const std::string& path) {
  SEDUM_ASSIGN(const File file, File::open(path));
  return of_range(file.descriptor(), 0, 0, path);
}

Result<Mapping> Mapping::of_range(int descriptor, std::uint64_t offset, std::uint64_t length,
                                  const std::string& name) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return system_error("read", name);
  const auto file_size = static_cast<std::uint64_t>(status.st_size);
  if (offset > file_size || length > file_size - offset) {
    return fail(ErrorKind::kInvalidArgument,
                "{} has {} bytes, too few for a range of {} bytes at offset {}", name, file_size,
                length, offset);
  }
  if (length == 0) length = file_size - offset;
  if (length == 0) return Mapping();

  const std::size_t lead = offset % page_size();
  void* base = mmap(nullptr, lead + length, PROT_READ, MAP_SHARED, descriptor,
                    static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) return system_error("map", name);
  return Mapping(base, lead + length, lead);
}

Result<Mapping> Mapping::zeroed(std::size_t size) { return anonymous(size, 0); }

Result<Mapping> Mapping::committed(std::size_t size) {
#ifdef MAP_POPULATE
  return anonymous(size, MAP_POPULATE);
#else
  return anonymous(size, 0);
#endif
}

Result<Mapping> Mapping::anonymous(std::size_t size, int flags) {
  if (size == 0) return Mapping();
  void* base =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (base == MAP_FAILED) {
    return fail(ErrorKind::kOutOfMemory, "out of memory: cannot allocate {} bytes", size);
  }
  return Mapping(base, size, 0);
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(base_, other.base_);
  std::swap(size_, other.size_);
  std::swap(lead_, other.lead_);
  return *this;
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, size_);
}

void Mapping::expect(Bytes part, Access access) const {
  if (part.empty()) return;
  const std::size_t offset = part.data() - base_;
  const std::size_t lead = offset % page_size();
  void* start = base_ + offset - lead;
  if (access == Access::kScattered) madvise(start, lead + part.size(), MADV_RANDOM);
#ifdef MADV_HUGEPAGE
  if (access == Access::kStreamed) madvise(start, lead + part.size(), MADV_HUGEPAGE);
#endif
}

}  // namespace sedum
