// Writes a .sedum file in little memory: entries are declared first, which fixes where each lies,
// and are then filled in pieces.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "format/reader.h"
#include "platform/file.h"
#include "quant/tensor.h"

namespace sedum {

class ModelWriter {
 public:
  // What write() holds in memory, besides what entries hold themselves.
  static constexpr std::size_t kBufferBytes = 2 << 20;

  // Takes the next piece of an entry's bytes.
  using Sink = std::function<Status(Bytes)>;

  struct TensorEntry {
    std::string name;
    Encoding encoding;
    std::size_t rows;
    std::size_t columns;
    Section section;
    std::size_t hadamard_block = 0;
    std::string smoothing;  // These two name other entries.
    std::string residual;
    // Called once, while the file is written, to pass all of the bytes to the sink in order.
    std::function<Status(const Sink&)> produce;
  };

  void add_blob(std::string_view name, std::string content);
  // The bytes must outlive the writer. They are not checked when the file is opened.
  void add_large_blob(std::string name, Bytes content);
  void add_vector(const std::string& name, std::span<const float> values);
  // Within a section, entries lie in the order in which they were added.
  void add_tensor(TensorEntry tensor);
  // All of another file's but one, in their order. That file must outlive the writer.
  Status add_entries_of(const ModelFile& file, std::string_view except);

  // The most that the file can take, with all its padding.
  std::uint64_t size_bound() const;
  // The file appears whole or not at all.
  Status write(const std::string& path, const FileKind& kind = kModelKind) const;

 private:
  struct Planned {
    TensorEntry tensor;
    std::string_view encoding;
    std::size_t size;
  };

  std::vector<Planned> planned_;
};

}  // namespace sedum
