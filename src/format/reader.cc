#include "format/reader.h"

#include <algorithm>
#include <cstring>

#include "base/build.h"
#include "base/checksum.h"
#include "platform/thread.h"

namespace sedum {
namespace {

constexpr std::size_t kPieceBytes = 1 << 18;

}  // namespace

std::string_view ModelFile::Entry::encoding_name() const {
  return {encoding.data(), strnlen(encoding.data(), encoding.size())};
}

Error ModelFile::damaged(std::string_view how) const {
  return fail(ErrorKind::kCorrupt, "{} is damaged: {}; {}", name_, how, kind_.if_damaged);
}

Result<ModelFile> ModelFile::open(Mapping mapping, const std::string& name, FileKind kind) {
  ModelFile file(std::move(mapping), name, kind);
  SEDUM_TRY(file.read_directory());
  SEDUM_TRY(file.view_small_entries());
  file.mapping_.expect(file.section(Section::kStreamed), Mapping::Access::kStreamed);
  file.mapping_.expect(file.section(Section::kExperts), Mapping::Access::kStreamed);
  file.mapping_.expect(file.section(Section::kGathered), Mapping::Access::kScattered);
  for (const Entry& entry : file.entries_) {
    if (entry.section == Section::kSmall)
      SEDUM_TRY(file.check_checksum(entry, checksum(entry.data)));
  }
  return file;
}

Status ModelFile::read_directory() {
  Bytes bytes = mapping_.bytes();
  if (!mapping_.starts_with({kind_.magic.data(), kind_.magic.size()})) {
    return fail(ErrorKind::kCorrupt, "{} is not {}", name_, kind_.if_foreign);
  }
  if (bytes.size() < sizeof(FileHeader)) return damaged("it is truncated inside its header");
  SEDUM_ASSIGN(Bytes start, mapping_.view(bytes.first(sizeof(FileHeader)), directory_copy_, name_));
  const auto header = read_unaligned<FileHeader>(start.data());
  if (header.version > kFormatVersion) {
    return fail(ErrorKind::kUnsupported,
                "{} has format version {}, and this Sedum reads up to {}; update Sedum", name_,
                header.version, kFormatVersion);
  }
  if (header.file_bytes > bytes.size()) {
    return damaged(
        formatted("it is truncated, with {} of {} bytes", bytes.size(), header.file_bytes));
  }
  bytes = bytes.first(header.file_bytes);
  version_ = header.version;
  identity_ = header.checksum;
  size_ = bytes.size();

  const std::uint64_t names_offset =
      header.header_bytes + std::uint64_t{header.entry_bytes} * header.entry_count;
  if (!slice(bytes, names_offset, header.name_bytes) || header.header_bytes < sizeof header ||
      header.entry_bytes < sizeof(FileEntry)) {
    return damaged("its header fails its checksum");
  }
  SEDUM_ASSIGN(
      start, mapping_.view(bytes.first(names_offset + header.name_bytes), directory_copy_, name_));
  if (header.checksum != checksum(start.subspan(offsetof(FileHeader, version))))
    return damaged("its header fails its checksum");
  const Bytes table = start.first(names_offset).subspan(header.header_bytes);
  const Bytes names = start.subspan(names_offset);

  entries_.reserve(header.entry_count);
  for (std::size_t offset = 0; offset < table.size(); offset += header.entry_bytes) {
    const auto entry = read_unaligned<FileEntry>(table.data() + offset);
    const auto name = slice(names, entry.name_offset, entry.name_size);
    const auto data = slice(bytes, entry.offset, entry.size);
    if (!name || !data || entry.offset % kEntryAlignment != 0) {
      return damaged(formatted("entry {} lies out of place", entries_.size()));
    }
    if (!entries_.empty() && entries_.back().name >= text_of(*name)) {
      return damaged("its entries are out of order");
    }
    entries_.push_back({entry, text_of(*name), *data});
  }
  return {};
}

Status ModelFile::view_small_entries() {
  const Bytes small = section(Section::kSmall);
  SEDUM_ASSIGN(const Bytes viewed, mapping_.view(small, small_section_copy_, name_));
  for (Entry& entry : entries_) {
    if (entry.section == Section::kSmall && !entry.data.empty())
      entry.data = viewed.subspan(entry.data.data() - small.data(), entry.size);
  }
  return {};
}

Status ModelFile::check_checksum(const Entry& entry, std::uint64_t found) const {
  if (found == entry.checksum) return {};
  return damaged(formatted("`{}` fails its checksum", entry.name));
}

// With `keeps`, `out` receives the whole entry. Otherwise it is scratch for one piece.
Status ModelFile::read_in_pieces(const Entry& entry, std::uint8_t* out, bool keeps) const {
  RunningChecksum sum;
  for (std::size_t done = 0; done < entry.size; done += kPieceBytes) {
    const Bytes piece = entry.data.subspan(done, std::min(kPieceBytes, entry.data.size() - done));
    std::uint8_t* copy = keeps ? out + done : out;
    if (!mapping_.read(piece, copy)) return fail(ErrorKind::kIo, "cannot read {}", name_);
    sum.add({copy, piece.size()});
    let_others_run();
  }
  return check_checksum(entry, sum.value());
}

Status ModelFile::verify(const Progress& progress) const {
  // In the order of the file, so that the system reads ahead.
  std::vector<const Entry*> in_order;
  in_order.reserve(entries_.size());
  for (const Entry& entry : entries_) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, &Entry::offset);

  std::vector<std::uint8_t> piece(kPieceBytes);
  for (const Entry* entry : in_order) {
    SEDUM_TRY(read_in_pieces(*entry, piece.data(), /*keeps=*/false));
    SEDUM_TRY(report(progress, "verify", entry->name, entry->offset + entry->size, size_));
  }
  return {};
}

Status ModelFile::read_blob(std::string_view name, std::uint8_t* out) const {
  const Entry* entry = find(name);
  if (entry == nullptr) return damaged(formatted("it has no `{}`", name));
  return read_in_pieces(*entry, out, /*keeps=*/true);
}

Bytes ModelFile::section(Section section) const {
  std::uint64_t begin = size_;
  std::uint64_t end = 0;
  for (const Entry& entry : entries_) {
    if (entry.section != section) continue;
    begin = std::min(begin, entry.offset);
    end = std::max(end, entry.offset + entry.size);
  }
  return begin < end ? mapping_.bytes().subspan(begin, end - begin) : Bytes();
}

const ModelFile::Entry* ModelFile::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  return found != entries_.end() && found->name == name ? &*found : nullptr;
}

std::optional<Bytes> ModelFile::blob(std::string_view name) const {
  const Entry* entry = find(name);
  if (entry == nullptr || entry->encoding_name() != kBytesEncoding) return std::nullopt;
  return entry->data;
}

Status ModelFile::check_in_place(std::string_view name) const {
  const Entry* entry = kIsWeb ? find(name) : nullptr;
  if (entry == nullptr || entry->section == Section::kSmall) return {};
  return damaged(formatted("`{}` is in the wrong section", name));
}

Result<Tensor> ModelFile::plain_tensor(const Entry& entry) const {
  const auto encoding = encoding_named(entry.encoding_name());
  if (!encoding) {
    return fail(ErrorKind::kUnsupported,
                "{} stores `{}` in the unknown encoding `{}`; update Sedum", name_, entry.name,
                entry.encoding_name());
  }
  if (entry.rows > kMaxRows || entry.columns > kMaxColumns ||
      !fits_blocks(*encoding, entry.columns) ||
      entry.size != encoded_bytes(*encoding, entry.rows, entry.columns)) {
    return damaged(formatted("the size of `{}` does not fit its shape", entry.name));
  }
  return Tensor{*encoding, saturated_size(entry.rows), saturated_size(entry.columns),
                entry.data.data()};
}

Result<Tensor> ModelFile::companion(const Entry& owner, std::uint32_t index, Encoding encoding,
                                    std::size_t rows, std::size_t columns) const {
  if (index < entries_.size()) {
    SEDUM_ASSIGN(const Tensor found, plain_tensor(entries_[index]));
    if (found.encoding == encoding && found.rows == rows && found.columns == columns) return found;
  }
  return damaged(formatted("`{}` refers to an entry that does not fit it", owner.name));
}

Result<Tensor> ModelFile::tensor(std::string_view name) const {
  const Entry* entry = find(name);
  if (entry == nullptr) return fail(ErrorKind::kNotFound, "{} has no tensor `{}`", name_, name);
  SEDUM_ASSIGN(Tensor tensor, plain_tensor(*entry));
  if (!uses_hadamard(tensor.encoding)) return tensor;

  const std::size_t width = padded_width(tensor.columns);
  tensor.hadamard_block = entry->hadamard_block;
  if (!std::has_single_bit(tensor.hadamard_block) || tensor.hadamard_block < kGroupSize ||
      tensor.hadamard_block > hadamard_block_for(width)) {
    return fail(ErrorKind::kUnsupported,
                "{} gives `{}` Hadamard blocks of {}, which is not supported", name_, name,
                tensor.hadamard_block);
  }
  SEDUM_ASSIGN(const Tensor smoothing,
               companion(*entry, entry->smoothing, Encoding::kF32, 1, width));
  SEDUM_TRY(check_in_place(entries_[entry->smoothing].name));
  tensor.smoothing = smoothing.floats();
  if (entry->residual != kNoEntry) {
    SEDUM_ASSIGN(const Tensor residual, companion(*entry, entry->residual, Encoding::kInt4Rows,
                                                  tensor.rows, tensor.columns));
    tensor.residual = residual.data;
  }
  return tensor;
}

Status verify_model_file(const std::string& path, const Progress& progress) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  ModelFile file(std::move(mapping), path, kModelKind);
  SEDUM_TRY(file.read_directory());
  return file.verify(progress);
}

Result<std::string> read_model_config(const std::string& path) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  ModelFile file(std::move(mapping), path, kModelKind);
  SEDUM_TRY(file.read_directory());
  std::vector<std::uint8_t> copy;
  SEDUM_ASSIGN(const Bytes config,
               file.mapping_.view(file.blob(kConfigEntry).value_or(Bytes()), copy, path));
  return std::string(text_of(config));
}

}  // namespace sedum
