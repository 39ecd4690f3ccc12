#include "backends/npu/compiler.h"

#include <chrono>
#include <tuple>

#include "backends/npu/model_editor.h"
#include "base/checksum.h"
#include "platform/cpu.h"
#include "platform/folder.h"
#include "platform/mapping.h"

namespace sedum::npu {
namespace {

// Raise this with any change to how a deferred constant is filled, or to a provider's options.
constexpr int kLoweringVersion = 1;

constexpr std::string_view kModelName = "model.onnx";
constexpr std::string_view kChecksumName = "checksum";
constexpr std::string_view kDraftPrefix = "draft-";

void remove_others(const std::string& folder, std::string_view prefix, const std::string& kept) {
  const Result<std::vector<std::string>> names = list_folder(folder);
  if (!names.ok()) return;
  for (const std::string& name : *names) {
    const std::string path = formatted("{}/{}", folder, name);
    if (name.starts_with(prefix) && path != kept) std::ignore = remove_tree(path);
  }
}

// A folder of what a provider compiled has a checksum. Providers trust those bytes, so they get
// none that have changed.
struct ChecksumRecord {
  NodeCounts nodes;
  std::uint64_t checksum;  // Of those, and of all the other files.
};

Status add_files(const std::string& folder, RunningChecksum& sum) {
  SEDUM_ASSIGN(const std::vector<std::string> names, list_folder(folder));
  for (const std::string& name : names) {
    if (name == kChecksumName) continue;
    sum.add(bytes_of(name));
    const std::string path = formatted("{}/{}", folder, name);
    const PathStatus status = path_status(path);
    if (status.kind == PathKind::kFolder) SEDUM_TRY(add_files(path, sum));
    if (status.size == 0) continue;
    SEDUM_ASSIGN(const Mapping file, Mapping::of_file(path));
    sum.add(file.bytes());
  }
  return {};
}

Result<ChecksumRecord> record_for(const std::string& folder, NodeCounts nodes) {
  RunningChecksum sum;
  sum.add(bytes_of(std::span(&nodes, 1)));
  SEDUM_TRY(add_files(folder, sum));
  return ChecksumRecord{nodes, sum.value()};
}

Status write_checksum(const std::string& folder, NodeCounts nodes) {
  SEDUM_ASSIGN(const ChecksumRecord record, record_for(folder, nodes));
  return replace_file(formatted("{}/{}", folder, kChecksumName), bytes_of(std::span(&record, 1)));
}

Result<NodeCounts> verify_checksum(const std::string& folder) {
  SEDUM_ASSIGN(const std::string text,
               read_file(formatted("{}/{}", folder, kChecksumName), sizeof(ChecksumRecord)));
  if (text.size() == sizeof(ChecksumRecord)) {
    const auto stored = read_unaligned<ChecksumRecord>(bytes_of(text).data());
    SEDUM_ASSIGN(const ChecksumRecord actual, record_for(folder, stored.nodes));
    if (actual.checksum == stored.checksum) return stored.nodes;
  }
  return fail(ErrorKind::kCorrupt, "{} is damaged", folder);
}

}  // namespace

Status Compiler::cache_in(const std::string& model_folder,
                          const std::function<Status()>& verify_weights) {
  if (model_folder.empty() || provider_.kind().caching == Caching::kNone) return {};
  const std::string target =
      formatted("{}, {}, {}", provider_.description(), processor_name(), kLoweringVersion);
  std::string folder = formatted("{}/npu-{:016x}", model_folder, checksum(bytes_of(target)));
  remove_others(model_folder, "npu-", folder);
  remove_others(folder, kDraftPrefix, {});
  if (path_status(folder).kind == PathKind::kMissing) SEDUM_TRY(verify_weights());
  if (make_folders(folder).ok()) folder_ = std::move(folder);
  return {};
}

Result<Compiled> Compiler::compile(const Net& net) const {
  if (folder_.empty()) return build(net, {});
  const std::string folder = formatted("{}/{:016x}", folder_, net.fingerprint());
  Result<Compiled> made = provider_.kind().caching == Caching::kContexts
                              ? load_or_build(net, folder)
                              : build_with_own_cache(net, folder);
  if (made.ok() || made.error().kind == ErrorKind::kUnsupported) return made;
  std::ignore = remove_tree(folder);
  return build(net, {});
}

Result<Compiled> Compiler::build_with_own_cache(const Net& net, const std::string& folder) const {
  const bool is_intact = verify_checksum(folder).ok();
  if (!is_intact) SEDUM_TRY(remove_tree(folder));
  SEDUM_TRY(make_folders(folder));
  SEDUM_ASSIGN(Compiled built, build(net, {.own_cache = folder}));
  // After an update to its driver, it adds to a folder whose checksum had been written.
  if (!is_intact || !verify_checksum(folder).ok())
    std::ignore = write_checksum(folder, built.nodes);
  return built;
}

Result<Compiled> Compiler::load_or_build(const Net& net, const std::string& folder) const {
  if (Result<Compiled> loaded = load(folder); loaded.ok()) return loaded;
  // Another process may be compiling the same net.
  const std::string draft = formatted("{}/{}{:x}", folder_, kDraftPrefix,
                                      std::chrono::steady_clock::now().time_since_epoch().count());
  SEDUM_TRY(make_folders(draft));
  Result<Compiled> built = build(net, {.context = formatted("{}/{}", draft, kModelName)});
  if (built.ok() && write_checksum(draft, built->nodes).ok() && remove_tree(folder).ok())
    std::ignore = move_file(draft, folder);
  std::ignore = remove_tree(draft);
  return built;
}

Result<Compiled> Compiler::build(const Net& net, const Places& places) const {
  SEDUM_ASSIGN(const Owned<OrtSessionOptions> options, provider_.options(places.own_cache));
  const auto set = [&](const char* key, const char* value) {
    return runtime_.check(runtime_.api->AddSessionConfigEntry(options.get(), key, value));
  };
  SEDUM_TRY(set("session.record_ep_graph_assignment_info", "1"));
  if (!places.context.empty()) {
    SEDUM_TRY(set("ep.context_enable", "1"));
    // Within the model, the compiled bytes would stay in memory twice more.
    SEDUM_TRY(set("ep.context_embed_mode", "0"));
    SEDUM_TRY(set("ep.context_file_path", places.context.c_str()));
  }
  SEDUM_ASSIGN(const Owned<OrtModel> model, model_of(net, runtime_));
  Compiled built{Owned<OrtSession>(runtime_.api->ReleaseSession)};
  SEDUM_TRY(runtime_.check(runtime_.editor->CreateSessionFromModel(
      runtime_.environment, model.get(), options.get(), built.session.out())));
  SEDUM_ASSIGN(built.nodes, count_nodes(built.session.get()));
  if (built.nodes.accepted > 0) return built;
  return fail(ErrorKind::kUnsupported, "{} accepts none of a graph's {} nodes",
              provider_.runtime_name(), built.nodes.all);
}

Result<Compiled> Compiler::load(const std::string& folder) const {
  SEDUM_ASSIGN(const NodeCounts nodes, verify_checksum(folder));
  SEDUM_ASSIGN(const Owned<OrtSessionOptions> options, provider_.options({}));
  Compiled loaded{Owned<OrtSession>(runtime_.api->ReleaseSession), nodes};
  const std::string model = formatted("{}/{}", folder, kModelName);
  SEDUM_TRY(runtime_.check(runtime_.api->CreateSession(runtime_.environment, model.c_str(),
                                                       options.get(), loaded.session.out())));
  return loaded;
}

Result<NodeCounts> Compiler::count_nodes(const OrtSession* session) const {
  const OrtApi& api = *runtime_.api;
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  std::size_t part_count = 0;
  SEDUM_TRY(runtime_.check(api.Session_GetEpGraphAssignmentInfo(session, &parts, &part_count)));
  NodeCounts counts;
  for (const OrtEpAssignedSubgraph* part : std::span(parts, part_count)) {
    const char* taker = nullptr;
    SEDUM_TRY(runtime_.check(api.EpAssignedSubgraph_GetEpName(part, &taker)));
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t count = 0;
    SEDUM_TRY(runtime_.check(api.EpAssignedSubgraph_GetNodes(part, &nodes, &count)));
    counts.all += count;
    if (std::string_view(taker) == provider_.runtime_name()) {
      counts.accepted += count;
      continue;
    }
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      const char* kind = nullptr;
      SEDUM_TRY(runtime_.check(api.EpAssignedNode_GetOperatorType(node, &kind)));
      if (std::string_view(kind) == "Gemm" || std::string_view(kind) == "MatMul") {
        return fail(ErrorKind::kUnsupported, "{} does not accept a graph's matrix products",
                    provider_.runtime_name());
      }
    }
  }
  return counts;
}

}  // namespace sedum::npu
