#include "platform/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "platform/file.h"

namespace sedum {
namespace {

std::atomic<std::size_t> all_committed = 0;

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
  Mapping mapping(base, lead + length, lead);
  mapping.file_offset_ = offset - lead;
  mapping.descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (mapping.descriptor_ < 0) return system_error("open", name);
  return mapping;
}

Result<Mapping> Mapping::zeroed(std::size_t size) { return anonymous(size, 0); }

Result<Mapping> Mapping::committed(std::size_t size) {
#ifdef MAP_POPULATE
  constexpr int kFlags = MAP_POPULATE;
#else
  constexpr int kFlags = 0;
#endif
  SEDUM_ASSIGN(Mapping mapping, anonymous(size, kFlags));
  mapping.committed_ = true;
  all_committed += size;
  return mapping;
}

std::size_t Mapping::committed_bytes() { return all_committed; }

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
  std::swap(descriptor_, other.descriptor_);
  std::swap(file_offset_, other.file_offset_);
  std::swap(committed_, other.committed_);
  return *this;
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, size_);
  if (descriptor_ >= 0) close(descriptor_);
  if (committed_) all_committed -= size_;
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

void Mapping::release(Bytes part) const {
  if (part.empty()) return;
  const std::size_t start = round_up(part.data() - base_, page_size());
  const std::size_t end = (part.data() + part.size() - base_) / page_size() * page_size();
#ifdef __APPLE__
  const int advice = descriptor_ < 0 ? MADV_FREE : MADV_DONTNEED;
#else
  const int advice = MADV_DONTNEED;
#endif
  if (start < end) madvise(base_ + start, end - start, advice);
}

bool Mapping::read(Bytes part, std::uint8_t* out) const {
  if (descriptor_ < 0) {
    std::ranges::copy(part, out);
    return true;
  }
  return part.empty() ||
         read_exactly(descriptor_, file_offset_ + (part.data() - base_), {out, part.size()});
}

void Mapping::read_ahead(Bytes part) const {
  if (descriptor_ < 0 || part.empty()) return;
  const auto offset = static_cast<off_t>(file_offset_ + (part.data() - base_));
#ifdef __APPLE__
  radvisory advice{offset, static_cast<int>(part.size())};
  fcntl(descriptor_, F_RDADVISE, &advice);
#else
  posix_fadvise(descriptor_, offset, static_cast<off_t>(part.size()), POSIX_FADV_WILLNEED);
#endif
}

}  // namespace sedum
