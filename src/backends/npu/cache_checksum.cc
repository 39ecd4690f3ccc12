#include "backends/npu/cache_checksum.h"

#include "base/checksum.h"
#include "platform/folder.h"
#include "platform/mapping.h"

namespace sedum::npu {
namespace {

constexpr std::string_view kChecksumName = "checksum";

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

}  // namespace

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

}  // namespace sedum::npu
