#include "store/transfer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "platform/folder.h"

namespace sedum::store {
namespace {

constexpr std::size_t kHashChunkBytes = 1 << 18;

class Transfer {
 public:
  Transfer(const Repository& repository, const RemoteFile& file, const std::string& path)
      : repository_(repository), file_(file), path_(path), hasher_(file.digest_kind, file.size) {}

  Status run() {
    SEDUM_TRY(hash_existing_part());
    SEDUM_TRY(fetch_rest());
    if (hasher_.digest() != file_.digest) {
      // The Hub hashes only whole files, so there is no telling which part is wrong.
      SEDUM_TRY(restart());
      SEDUM_TRY(fetch_rest());
    }
    if (hasher_.digest() == file_.digest) return output_->sync();
    return discard("does not match its checksum");
  }

 private:
  Status hash_existing_part() {
    const std::uint64_t present = path_status(path_).size;
    if (present == 0 || present > file_.size) return restart();

    // It is read and not mapped, since mapped pages would count against a memory ceiling.
    SEDUM_ASSIGN(const File input, File::open(path_));
    std::vector<std::uint8_t> piece(kHashChunkBytes);
    while (size_ < present) {
      piece.resize(std::min<std::uint64_t>(kHashChunkBytes, present - size_));
      const std::ptrdiff_t count = input.read_at(size_, piece);
      if (count <= 0) return restart();
      hasher_.update(Bytes(piece).first(count));
      size_ += count;
      SEDUM_TRY(report(repository_.progress(), "verify", file_.path, size_, present));
    }
    SEDUM_ASSIGN(output_, open_for_update(path_));
    return {};
  }

  Status restart() {
    SEDUM_TRY(remove_tree(path_));
    SEDUM_ASSIGN(output_, open_for_update(path_));
    hasher_ = Hasher(file_.digest_kind, file_.size);
    size_ = 0;
    return {};
  }

  Status fetch_rest() {
    Retries retries(repository_.retry_delay(), [this] { return report_download(); });
    std::uint64_t furthest = size_;
    while (size_ < file_.size) {
      const Status status = attempt();
      if (status.ok()) break;
      // Only bytes beyond the furthest point count as progress. Otherwise a server that ignores
      // ranges and always drops the connection would be retried forever.
      if (size_ > furthest) retries.reset();
      furthest = std::max(furthest, size_);
      SEDUM_TRY(retries.wait_after(status.error()));
    }
    return {};
  }

  Status attempt() {
    std::vector<HttpHeader> headers;
    if (size_ > 0) headers.push_back({"Range", formatted("bytes={}-", size_)});
    SEDUM_TRY(repository_.get(file_, headers,
                              {.head = [this](const HttpHead& head) { return begin(head); },
                               .body = [this](Bytes bytes) { return append(bytes); }}));
    if (size_ == file_.size) return {};
    return fail(ErrorKind::kNetwork, "{} of {} ended after {} of {} bytes; try again to resume",
                file_.path, repository_.name(), size_, file_.size);
  }

  Status begin(const HttpHead& head) {
    // A server that ignores the range sends the file from its start.
    if (head.status == 200) return size_ == 0 ? Status() : restart();
    if (head.status != 206 && head.status != 416) return repository_.status_error(head);
    if (head.status == 206 &&
        head.header("content-range").starts_with(formatted("bytes {}-", size_))) {
      return {};
    }
    SEDUM_TRY(restart());
    return fail(ErrorKind::kNetwork, "the server sent the wrong part of {} of {}; try again later",
                file_.path, repository_.name());
  }

  Status append(Bytes bytes) {
    if (bytes.size() > file_.size - size_) return discard("is longer than its listed size");
    SEDUM_TRY(output_->write_at(size_, bytes));
    hasher_.update(bytes);
    size_ += bytes.size();
    return report_download();
  }

  Status discard(std::string_view fault) {
    SEDUM_TRY(remove_tree(path_));
    return fail(ErrorKind::kCorrupt,
                "the download of {} from {} {}, and was deleted; try again, or from another "
                "network or HF_ENDPOINT",
                file_.path, repository_.name(), fault);
  }

  Status report_download() const {
    return report(repository_.progress(), "download", file_.path, size_, file_.size);
  }

  const Repository& repository_;
  const RemoteFile& file_;
  const std::string& path_;
  std::optional<File> output_;
  Hasher hasher_;           // Of the first `size_` bytes.
  std::uint64_t size_ = 0;  // How much of the file is on disk.
};

}  // namespace

Status transfer(const Repository& repository, const RemoteFile& file, const std::string& path) {
  return Transfer(repository, file, path).run();
}

}  // namespace sedum::store
