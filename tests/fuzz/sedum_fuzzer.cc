// A .sedum file, from opening it to running it. Its checksums are put right first, as someone who
// meant harm would, or no change would get past them.
#include <array>
#include <cstring>
#include <tuple>

#include "base/checksum.h"
#include "runtime/session.h"

// Their header comes only with clang's runtime libraries.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __asan_poison_memory_region(const volatile void* start, std::size_t size);
extern "C" void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace sedum {
namespace {

void put_checksums_right(std::span<std::uint8_t> file) {
  if (file.size() < sizeof(FileHeader)) return;
  const auto header = read_unaligned<FileHeader>(file.data());
  std::size_t offset = header.header_bytes;
  for (std::size_t index = 0; index < header.entry_count; ++index, offset += header.entry_bytes) {
    if (header.entry_bytes == 0 || !slice(file, offset, sizeof(FileEntry))) return;
    auto entry = read_unaligned<FileEntry>(&file[offset]);
    entry.checksum = checksum(slice(file, entry.offset, entry.size).value_or(Bytes()));
    std::memcpy(&file[offset], &entry, sizeof entry);
  }
  constexpr std::size_t kStart = offsetof(FileHeader, version);
  const std::uint64_t sum =
      checksum(slice(file, kStart, offset + header.name_bytes - kStart).value_or(Bytes()));
  std::memcpy(&file[offsetof(FileHeader, checksum)], &sum, sizeof sum);
}

void open_and_run(Mapping mapping) {
  const auto model = Model::open(std::move(mapping), "input");
  if (!model.ok()) return;
  std::ignore = (*model)->tokenizer().encode("the fox é<|im_end|>", {.add_special = true});
  const auto executor = Executor::create(*model, {.threads = 1});
  if (!executor.ok()) return;
  const auto session = Session::create(*executor, 0);
  if (!session.ok()) return;
  std::vector<float> logits((*model)->spec().vocabulary_size);
  const std::array<Token, 2> tokens = {0, static_cast<Token>(logits.size() - 1)};
  std::ignore = (*session)->feed(tokens, logits);
}

}  // namespace
}  // namespace sedum

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sedum;
  // The sanitizer does not know where a mapping ends, so a margin is added and marked.
  constexpr std::size_t kMargin = 1 << 16;
  Result<Mapping> mapping = Mapping::zeroed(size + kMargin);
  if (!mapping.ok() || size < sizeof(FileHeader) ||
      read_unaligned<FileHeader>(data).file_bytes > size)
    return 0;
  std::uint8_t* file = mapping->data();
  std::memcpy(file, data, size);
  put_checksums_right({file, size});
  __asan_poison_memory_region(file + size, kMargin);
  open_and_run(*std::move(mapping));
  __asan_unpoison_memory_region(file + size, kMargin);
  return 0;
}
