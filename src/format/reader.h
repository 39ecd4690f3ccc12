// Reads a .sedum file in place. A Tensor points straight into the mapping, so opening copies no
// weights, and the system pages them in when they are first used.
//
// Opening checks that every entry lies inside the file, so that no later read can go out of bounds,
// and verifies the checksums of the directory and of the small entries. Verifying the large tensors
// too would read the whole file at each start, so that is left to verify().
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "format/schema.h"
#include "platform/mapping.h"
#include "quant/tensor.h"

namespace sedum {

class ModelFile : public TensorSource {
 public:
  // `name` is what error messages call the file.
  static Result<ModelFile> open(Mapping mapping, const std::string& name,
                                FileKind kind = kModelKind);

  Result<Tensor> tensor(std::string_view name) const override;
  std::optional<Bytes> blob(std::string_view name) const;
  // Fails if there is such an entry and it cannot be read where it lies. In WebAssembly, only those
  // of the small section can.
  Status check_in_place(std::string_view name) const;

  // Reads every entry and checks its checksum, in little memory.
  Status verify(const Progress& progress = {}) const;
  // Copies a blob into `out`, which has its size, and checks its checksum.
  Status read_blob(std::string_view name, std::uint8_t* out) const;

  // The directory's checksum. It covers every entry's checksum, and so identifies the content.
  std::uint64_t identity() const { return identity_; }
  const Mapping& mapping() const { return mapping_; }

  const std::string& name() const { return name_; }
  std::uint32_t version() const { return version_; }
  std::size_t size() const { return size_; }
  Bytes section(Section section) const;

 private:
  friend class ModelWriter;
  friend Status verify_model_file(const std::string& path, const Progress& progress);
  friend Result<std::string> read_model_config(const std::string& path);

  struct Entry : FileEntry {
    std::string_view name;
    Bytes data;
    std::string_view encoding_name() const;
  };

  ModelFile(Mapping mapping, std::string name, FileKind kind)
      : mapping_(std::move(mapping)), name_(std::move(name)), kind_(kind) {}

  Status read_directory();
  Status view_small_entries();
  Status check_checksum(const Entry& entry, std::uint64_t found) const;
  Status read_in_pieces(const Entry& entry, std::uint8_t* out, bool keeps) const;
  const Entry* find(std::string_view name) const;
  Result<Tensor> plain_tensor(const Entry& entry) const;
  Result<Tensor> companion(const Entry& owner, std::uint32_t index, Encoding encoding,
                           std::size_t rows, std::size_t columns) const;
  Error damaged(std::string_view how) const;

  Mapping mapping_;
  std::string name_;
  FileKind kind_;
  std::uint32_t version_ = 0;
  std::uint64_t identity_ = 0;
  std::size_t size_ = 0;
  std::vector<Entry> entries_;
  // These two are for Mapping::view.
  std::vector<std::uint8_t> directory_copy_;
  std::vector<std::uint8_t> small_section_copy_;
};

// These two leave the file's sections unmapped, so they take little memory whatever its size.
Status verify_model_file(const std::string& path, const Progress& progress);
Result<std::string> read_model_config(const std::string& path);

}  // namespace sedum
