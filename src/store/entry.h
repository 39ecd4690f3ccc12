// The store's folder for one name:
//
//   models/<key>/source.json                  the name, its commit and its default precision
//               /<quant>.sedum                a model from the Hub
//               /<quant>.<fingerprint>.sedum  a model from a local checkpoint, as it then was
//               /download-<commit>/           a checkpoint that is not converted yet
//
// A model file is renamed into place once it is complete, and its name holds everything that
// decides whether it can be used. So finding a stored model takes no lock.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sedum::store {

struct StoredModel {
  std::string name;
  std::string quant;  // Empty for an unfinished download.
  std::string path;
  std::uint64_t bytes;
  bool is_default = false;  // It is used when no precision is given.
};

class Entry {
 public:
  // The key is made of letters, digits and a hash, so no name can lead outside the store.
  static Entry for_name(const std::string& store, const std::string& name);
  static Result<std::vector<Entry>> all(const std::string& store);

  const std::string& folder() const { return folder_; }
  std::string model_path(std::string_view quant, std::string_view fingerprint) const;
  std::string download_folder(std::string_view commit) const;

  struct Record {
    std::string name;    // The key itself if the record is lost, so that it can still be removed.
    std::string commit;  // Empty if there is none.
    std::string default_quant;  // Empty until a conversion has settled it.
  };
  Record record() const;
  Status write_record(const Record& record) const;

  // Its models, and any download that has begun.
  Result<std::vector<StoredModel>> contents() const;

  // The rest need the folder's lock.

  // Returns how many files were removed.
  Result<std::size_t> remove_quant(std::string_view quant) const;
  // Removes every download except that of `commit`, which may be empty.
  Status remove_downloads_except(std::string_view commit) const;
  Status remove_models_except(std::string_view fingerprint) const;
  // Removes the folder if it holds no model and no partial download.
  Status remove_if_empty() const;

 private:
  Entry(const std::string& store, std::string key);

  std::string key_;
  std::string folder_;
};

}  // namespace sedum::store
