// The records of a .sedum file, as they lie on disk. docs/internals/format.md describes them.
//
// A file is a header, a directory of named entries, and the entries' bytes. Like GGUF, it holds the
// weights, the config, the tokenizer and the chat template together. Unlike GGUF, its quantised
// weights are already in the tiled layout that the kernels read. Repacking them at load time would
// cost start-up time, and would turn pages that the system can evict into private memory.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sedum {

static_assert(std::endian::native == std::endian::little);

// As in PNG, the line ending reveals a transfer that converted the file as text.
inline constexpr std::array<char, 8> kMagic = {'\x89', 'S', 'E', 'D', 'U', 'M', '\r', '\n'};

// Models and saved sessions share one container.
struct FileKind {
  std::array<char, 8> magic;
  std::string_view if_foreign;  // These two are the endings of error messages.
  std::string_view if_damaged;
};
inline constexpr FileKind kModelKind{kMagic, "a .sedum file; make one with `sedum convert`",
                                     "download or convert it again"};
inline constexpr FileKind kSessionKind{{'\x89', 'S', 'E', 'D', 'S', 'N', '\r', '\n'},
                                       "a saved session; choose another name",
                                       "remove it to start afresh"};

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::size_t kEntryAlignment = 64;
inline constexpr std::size_t kSectionAlignment = 16384;
inline constexpr std::uint32_t kNoEntry = 0xFFFFFFFF;
inline constexpr std::string_view kBytesEncoding = "bytes";

// The entries that are not tensors.
inline constexpr std::string_view kConfigEntry = "config";
inline constexpr std::string_view kSettingsEntry = "settings";
inline constexpr std::string_view kTokenizerEntry = "tokenizer";
inline constexpr std::string_view kTemplateEntry = "chat_template";
inline constexpr std::string_view kCalibrationEntry = "calibration";

// Entries are grouped by how they are read, so that each group can have its own paging policy. The
// sections lie in the file in this order.
enum class Section : std::uint32_t {
  kSmall = 0,     // Checksummed at every open.
  kStreamed = 1,  // Read whole for every token, in order of use.
  kGathered = 2,  // Read a row at a time, as a token embedding table is.
  kExperts = 3,   // Stacks of experts, of which each token reads a few.
};

// Followed by the entries, sorted by name, and then their names.
struct FileHeader {
  std::array<char, 8> magic;
  std::uint64_t checksum;  // Covers the next field to the end of the names.
  std::uint32_t version;
  std::uint32_t header_bytes;  // These two let later versions add fields at the end.
  std::uint32_t entry_bytes;
  std::uint32_t entry_count;
  std::uint64_t name_bytes;
  std::uint64_t file_bytes;
};
static_assert(sizeof(FileHeader) == 48);

struct FileEntry {
  std::uint32_t name_offset;  // From the start of the names.
  std::uint32_t name_size;
  std::array<char, 16> encoding;  // Padded with NULs.
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t offset;  // From the start of the file.
  std::uint64_t size;
  std::uint64_t checksum;
  Section section;
  std::uint32_t hadamard_block;
  std::uint32_t smoothing;  // These two are indices of other entries, or kNoEntry.
  std::uint32_t residual;
};
static_assert(sizeof(FileEntry) == 80);

}  // namespace sedum
