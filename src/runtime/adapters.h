// The LoRA adapters that have been added to an open model, by name.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "convert/adapter_encoding.h"

namespace sedum {

// A session that is using one keeps it alive. Null stands for the model as it is.
using SharedAdapter = std::shared_ptr<const EncodedAdapter>;

inline std::uint64_t identity_of(const SharedAdapter& adapter) {
  return adapter == nullptr ? 0 : adapter->identity;
}

// It is safe from any thread.
class Adapters {
 public:
  static Status check_name(std::string_view name);

  // It takes the place of any other with that name.
  void add(const std::string& name, SharedAdapter adapter);
  Status remove(std::string_view name);
  // An empty name gives null.
  Result<SharedAdapter> find(std::string_view name) const;
  // All of them, in order of name.
  std::vector<std::pair<std::string, SharedAdapter>> list() const;

 private:
  Error unknown(std::string_view name) const;

  mutable std::mutex mutex_;
  std::map<std::string, SharedAdapter, std::less<>> by_name_;
};

}  // namespace sedum
