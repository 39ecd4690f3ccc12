// Makes a net into a session on the provider, from the cache on disk where it can.
//
// The cache can be lost, damaged or unwritable at any time. That costs a compilation and no more.
#pragma once

#include "backends/npu/provider.h"

namespace sedum::npu {

// The checksum's file keeps these too, since a compiled graph no longer has its nodes.
struct NodeCounts {
  std::uint32_t accepted = 0;  // By the provider. The runtime runs the rest on the CPU.
  std::uint32_t all = 0;
};

struct Compiled {
  Owned<OrtSession> session;
  NodeCounts nodes;
};

class Compiler {
 public:
  Compiler(Runtime runtime, Provider provider)
      : runtime_(std::move(runtime)), provider_(std::move(provider)) {}

  const Runtime& runtime() const { return runtime_; }
  const Provider& provider() const { return provider_; }

  // This also drops what was compiled there for another device or version, or only in part.
  // Before it starts a new cache it verifies the weights, since a damaged file and its repair have
  // the same folder.
  Status cache_in(const std::string& model_folder, const std::function<Status()>& verify_weights);

  // Fails if the provider accepts none of it, or leaves a product to the runtime's one slow thread.
  Result<Compiled> compile(const Net& net) const;

 private:
  // For each kind of Caching.
  struct Places {
    std::string context;
    std::string own_cache;
  };

  Result<Compiled> build(const Net& net, const Places& places) const;
  Result<Compiled> build_with_own_cache(const Net& net, const std::string& folder) const;
  Result<Compiled> load_or_build(const Net& net, const std::string& folder) const;
  Result<Compiled> load(const std::string& folder) const;
  Result<NodeCounts> count_nodes(const OrtSession* session) const;

  Runtime runtime_;
  Provider provider_;
  std::string folder_;  // Empty if there is no cache.
};

}  // namespace sedum::npu
