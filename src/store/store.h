// From a model's name to the path of a .sedum file, downloading and converting at most once. A
// model that is already stored is found without the network, a lock or a write.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "convert/convert.h"
#include "store/entry.h"
#include "store/settings.h"
#include "store/source.h"

namespace sedum::store {

// All that the store knows about what is inside a model.
struct Converter {
  std::function<Result<std::string>(std::string_view quant, bool from_gguf)> canonical_quant;
  std::function<Status(const std::string& folder)> check;
  std::function<Status(const std::string& source, const std::string& destination,
                       const ConvertOptions& options)>
      convert;
  std::function<Status(const std::string& path)> verify;
};

// Holds no state but the disk's, so any number of threads and processes can share one folder.
class Store {
 public:
  Store(Settings settings, Converter converter)
      : settings_(std::move(settings)), converter_(std::move(converter)) {}

  // A .sedum file, here or on the Hub, is taken at the precision that it has.
  Result<std::string> pull(const std::string& name, ConvertOptions options) const;
  Result<std::vector<StoredModel>> list() const;
  // With an empty `quant`, removes all that is stored under the name, whatever state it is in.
  Status remove(const std::string& name, std::string_view quant) const;

 private:
  Status require_folder() const;
  Result<Entry> find(const std::string& name) const;

  // These make the model at `path`, with the entry locked.
  Status add_from_disk(const Source& source, const Entry& entry, const std::string& stamp,
                       const std::string& path, const ConvertOptions& options) const;
  Status add_from_hub(const Source& source, const Entry& entry, const std::string& path,
                      const ConvertOptions& options) const;

  Settings settings_;
  Converter converter_;
};

}  // namespace sedum::store
