#include "runtime/adapters.h"

namespace sedum {

Status Adapters::check_name(std::string_view name) {
  constexpr std::size_t kMaxNameBytes = 256;
  if (!name.empty() && name.size() <= kMaxNameBytes) return {};
  return fail(ErrorKind::kInvalidArgument, "an adapter's name must have from 1 to {} bytes",
              kMaxNameBytes);
}

void Adapters::add(const std::string& name, SharedAdapter adapter) {
  const std::lock_guard lock(mutex_);
  by_name_[name] = std::move(adapter);
}

Status Adapters::remove(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return unknown(name);
  by_name_.erase(found);
  return {};
}

Result<SharedAdapter> Adapters::find(std::string_view name) const {
  if (name.empty()) return SharedAdapter();
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return unknown(name);
  return found->second;
}

std::vector<std::pair<std::string, SharedAdapter>> Adapters::list() const {
  const std::lock_guard lock(mutex_);
  return {by_name_.begin(), by_name_.end()};
}

Error Adapters::unknown(std::string_view name) const {
  std::string known;
  for (const auto& [each, adapter] : by_name_) known += (known.empty() ? "" : ", ") + each;
  return fail(ErrorKind::kInvalidArgument, "the model has no adapter `{:.60}`; {}", name,
              known.empty() ? "none has been added" : "it has " + known);
}

}  // namespace sedum
