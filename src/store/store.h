// The model store turns a model's name into the path of a .sedum file, downloading and converting
// at most once. source.h works out what the name refers to, download.h fetches it from the Hub, and
// entry.h lays out the folder that keeps the result.
//
// The folders are the only state. A database of models was rejected: it could disagree with the
// files after a crash, and would need a lock to read. As it is, a model that is already stored is
// found without the network or a lock, and only a pull that must download or convert takes one.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "checkpoint/gguf_file.h"
#include "convert/convert.h"
#include "store/download.h"
#include "store/entry.h"
#include "store/settings.h"
#include "store/source.h"

namespace sedum::store {

// The steps that look inside a model. They are functions so that tests need no real models.
struct Converter {
  std::function<Result<std::string>(std::string_view quant, bool from_gguf)> canonical_quant;
  std::function<Result<std::string>(const std::string& folder_or_model_file)> default_quant;
  std::function<Status(const std::string& folder, const ConvertOptions& options)> check;
  std::function<Status(const GgufFile& headers, const ConvertOptions& options,
                       const GgufFile* towers)>
      check_gguf;
  std::function<Status(const std::string& source, const std::string& destination,
                       const ConvertOptions& options)>
      convert;
  std::function<Status(const std::string& path, const Progress& progress)> verify;
};

// Holds no state but the disk's, so any number of threads and processes can share one folder.
class Store {
 public:
  Store(Settings settings, Converter converter)
      : settings_(std::move(settings)), converter_(std::move(converter)) {}

  // A .sedum file, wherever it lies, is taken at the precision that it has. The file that is
  // returned has passed its checksums since it last changed.
  Result<std::string> pull(const std::string& name, ConvertOptions options) const;
  Result<std::vector<StoredModel>> list() const;
  // With an empty `quant`, removes all that is stored under the name, whatever state it is in.
  Status remove(const std::string& given, std::string_view quant) const;

 private:
  Status require_folder() const;
  Result<Entry> find(const std::string& name) const;

  // The precision to use when none is given. Empty if that depends on reading the checkpoint.
  std::string default_quant_of(const Entry& entry) const;
  Status verify(const std::string& path, const Progress& progress) const;
  Status verify_stored(const std::string& path, const std::string& name,
                       const Progress& progress) const;

  // A refusal names the model `name`, and removes the download's `folder` if it is final.
  HeaderCheck header_check(const std::string& folder, const std::string& name,
                           const ConvertOptions& options) const;

  // These create a model file and return its path. The caller holds the entry's lock.
  Result<std::string> add_from_disk(const Source& source, const Entry& entry,
                                    const std::string& fingerprint,
                                    const ConvertOptions& options) const;
  Result<std::string> add_from_hub(const Source& source, const Entry& entry,
                                   const ConvertOptions& options) const;
  Result<std::string> add_from_url(const Source& source, const Entry& entry,
                                   const ConvertOptions& options) const;
  Result<std::string> convert_folder(const std::string& folder, const Entry& entry,
                                     const std::string& fingerprint, ConvertOptions options) const;

  Settings settings_;
  Converter converter_;
};

}  // namespace sedum::store
