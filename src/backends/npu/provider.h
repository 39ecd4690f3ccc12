// The execution providers that lead to an NPU, and those that stand in for one in tests.
#pragma once

#include "backends/npu/net.h"
#include "backends/npu/runtime.h"

namespace sedum::npu {

enum class Vendor { kQualcomm, kIntel, kApple, kAndroid, kNone };

// What a provider takes of memory.
struct Footprint {
  std::size_t base_mebibytes;  // Before any net.
  std::size_t net_mebibytes;
  std::size_t scratch_copies = 1;
  std::size_t weight_copies = 1;
};

enum class Caching {
  kNone,
  kContexts,   // It writes what it compiled as a model, which then needs none of the weights.
  kOwnFolder,  // It is given the whole net each time, and a folder to look in.
};

struct ProviderKind {
  std::string_view name;  // As SEDUM_NPU_PROVIDER gives it.
  Vendor vendor;
  Dialect dialect;
  Footprint footprint;
  Caching caching = Caching::kNone;
  bool is_emulated = false;  // Such a one is used only if it is named.
};

// In the order to try them.
Result<std::vector<ProviderKind>> wanted_providers();

class Provider {
 public:
  // Whether its device is there shows only when something is compiled for it.
  static Result<Provider> find(const Runtime& runtime, const ProviderKind& kind);

  const ProviderKind& kind() const { return kind_; }
  const char* runtime_name() const;
  // With all the versions that are to be had.
  const std::string& description() const { return description_; }

  Result<Owned<OrtSessionOptions>> options(const std::string& own_cache) const;

 private:
  Provider(Runtime runtime, const ProviderKind& kind) : runtime_(std::move(runtime)), kind_(kind) {}

  Status find_plug_in();
  Result<bool> is_built_in() const;
  Status append_to(OrtSessionOptions* options, const std::string& own_cache) const;

  Runtime runtime_;
  ProviderKind kind_;
  const OrtEpDevice* plug_in_ = nullptr;
  std::string description_;
};

}  // namespace sedum::npu
