#include "format/writer.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/checksum.h"

namespace sedum {
namespace {

// Writes in aligned pieces the size of a huge page. Linux then caches the file in pages that large,
// and a model that is run straight after converting maps with few faults.
class PagedOutput {
 public:
  explicit PagedOutput(AtomicFile& file) : file_(file) { page_.reserve(kPageBytes); }

  std::uint64_t position() const { return written_ + page_.size(); }

  Status append(Bytes bytes) {
    while (!bytes.empty()) {
      const Bytes part = bytes.first(std::min(bytes.size(), kPageBytes - page_.size()));
      page_.insert(page_.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (page_.size() == kPageBytes) SEDUM_TRY(flush());
    }
    return {};
  }

  Status pad_to(std::uint64_t offset) {
    return append(std::vector<std::uint8_t>(offset - position()));
  }

  Status flush() {
    SEDUM_TRY(file_.write_at(written_, page_));
    written_ += page_.size();
    page_.clear();
    return {};
  }

 private:
  static constexpr std::size_t kPageBytes = ModelWriter::kBufferBytes;

  AtomicFile& file_;
  std::uint64_t written_ = 0;
  std::vector<std::uint8_t> page_;
};

std::string directory_of(const FileKind& kind, std::span<const FileEntry> entries,
                         const std::string& names, std::uint64_t file_bytes) {
  const FileHeader header{.magic = kind.magic,
                          .version = kFormatVersion,
                          .header_bytes = sizeof(FileHeader),
                          .entry_bytes = sizeof(FileEntry),
                          .entry_count = static_cast<std::uint32_t>(entries.size()),
                          .name_bytes = names.size(),
                          .file_bytes = file_bytes};
  std::string directory(text_of(bytes_of(std::span(&header, 1))));
  directory.append(text_of(bytes_of(entries))).append(names);
  const std::uint64_t sum = checksum(bytes_of(directory).subspan(offsetof(FileHeader, version)));
  std::memcpy(&directory[offsetof(FileHeader, checksum)], &sum, sizeof sum);
  return directory;
}

}  // namespace

void ModelWriter::add_blob(std::string_view name, std::string content) {
  const std::size_t size = content.size();
  auto produce = [kept = std::move(content)](const Sink& sink) { return sink(bytes_of(kept)); };
  planned_.push_back(
      {{.name = std::string(name), .section = Section::kSmall, .produce = std::move(produce)},
       kBytesEncoding,
       size});
}

void ModelWriter::add_large_blob(std::string name, Bytes content) {
  const auto produce = [content](const Sink& sink) { return sink(content); };
  planned_.push_back({{.name = std::move(name), .section = Section::kStreamed, .produce = produce},
                      kBytesEncoding,
                      content.size()});
}

void ModelWriter::add_vector(const std::string& name, std::span<const float> values) {
  add_tensor({.name = name,
              .encoding = Encoding::kF32,
              .rows = 1,
              .columns = values.size(),
              .section = Section::kSmall,
              .produce = [kept = std::vector(values.begin(), values.end())](const Sink& sink) {
                return sink(bytes_of(std::span(kept)));
              }});
}

void ModelWriter::add_tensor(TensorEntry tensor) {
  const std::string_view encoding = name_of(tensor.encoding);
  const std::size_t size = encoded_bytes(tensor.encoding, tensor.rows, tensor.columns);
  planned_.push_back({std::move(tensor), encoding, size});
}

Status ModelWriter::add_entries_of(const ModelFile& file, std::string_view except) {
  SEDUM_TRY(file.verify());  // Or damage would get a checksum of its own.
  std::vector<const ModelFile::Entry*> entries;
  for (const ModelFile::Entry& entry : file.entries_) {
    if (entry.name != except) entries.push_back(&entry);
  }
  std::ranges::stable_sort(entries, {}, &FileEntry::offset);
  const auto name_at = [&](std::uint32_t index) {
    return index < file.entries_.size() ? std::string(file.entries_[index].name) : "";
  };
  for (const ModelFile::Entry* entry : entries) {
    const auto produce = [&file, entry](const Sink& sink) -> Status {
      std::vector<std::uint8_t> piece(std::min(kBufferBytes, entry->data.size()));
      for (Bytes rest = entry->data; !rest.empty(); rest = rest.subspan(piece.size())) {
        piece.resize(std::min(piece.size(), rest.size()));
        if (!file.mapping().read(rest.first(piece.size()), piece.data()))
          return fail(ErrorKind::kIo, "cannot read {}", file.name());
        SEDUM_TRY(sink(piece));
      }
      return {};
    };
    planned_.push_back({{.name = std::string(entry->name),
                         .rows = saturated_size(entry->rows),
                         .columns = saturated_size(entry->columns),
                         .section = entry->section,
                         .hadamard_block = entry->hadamard_block,
                         .smoothing = name_at(entry->smoothing),
                         .residual = name_at(entry->residual),
                         .produce = produce},
                        entry->encoding_name(),
                        entry->data.size()});
  }
  return {};
}

std::uint64_t ModelWriter::size_bound() const {
  std::uint64_t size = sizeof(FileHeader) + kEntryAlignment + 3 * kSectionAlignment;
  for (const Planned& planned : planned_) {
    size +=
        sizeof(FileEntry) + planned.tensor.name.size() + round_up_64(planned.size, kEntryAlignment);
  }
  return size;
}

Status ModelWriter::write(const std::string& path, const FileKind& kind) const {
  std::map<std::string_view, std::uint32_t> index_of;
  for (const Planned& planned : planned_) index_of[planned.tensor.name] = 0;
  std::vector<FileEntry> entries;
  std::string names;
  for (auto& [name, index] : index_of) {
    index = static_cast<std::uint32_t>(entries.size());
    entries.push_back({.name_offset = static_cast<std::uint32_t>(names.size()),
                       .name_size = static_cast<std::uint32_t>(name.size())});
    names += name;
  }
  const auto refer = [&](const std::string& name) {
    return name.empty() ? kNoEntry : index_of.at(name);
  };

  const FileAccess readers =
      kind.magic == kModelKind.magic ? FileAccess::kByUmask : FileAccess::kOwner;
  SEDUM_ASSIGN(AtomicFile file, AtomicFile::create(path, readers));
  PagedOutput output(file);
  SEDUM_TRY(output.pad_to(directory_of(kind, entries, names, 0).size()));
  for (const Section section :
       {Section::kSmall, Section::kStreamed, Section::kGathered, Section::kExperts}) {
    std::size_t alignment = section == Section::kSmall ? kEntryAlignment : kSectionAlignment;
    for (const auto& [tensor, encoding, size] : planned_) {
      if (tensor.section != section) continue;
      SEDUM_TRY(output.pad_to(round_up_64(output.position(), alignment)));
      alignment = kEntryAlignment;

      FileEntry& entry = entries[refer(tensor.name)];
      std::ranges::copy(encoding, entry.encoding.begin());
      entry.rows = tensor.rows;
      entry.columns = tensor.columns;
      entry.offset = output.position();
      entry.size = size;
      entry.section = section;
      entry.hadamard_block = static_cast<std::uint32_t>(tensor.hadamard_block);
      entry.smoothing = refer(tensor.smoothing);
      entry.residual = refer(tensor.residual);

      RunningChecksum sum;
      SEDUM_TRY(tensor.produce([&](Bytes piece) {
        sum.add(piece);
        return output.append(piece);
      }));
      entry.checksum = sum.value();
      if (output.position() != entry.offset + size) {
        return fail(ErrorKind::kInternal, "`{}` was written with the wrong size", tensor.name);
      }
    }
  }
  SEDUM_TRY(output.flush());
  SEDUM_TRY(file.write_at(0, bytes_of(directory_of(kind, entries, names, output.position()))));
  return file.commit();
}

}  // namespace sedum
