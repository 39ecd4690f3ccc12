#include "store/transfer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "platform/folder.h"

namespace sedum::store {
namespace {

// Gives `take` the file at `path` in pieces, as far as it can be read. It is not mapped, since
// mapped pages would count against a memory ceiling.
Status read_pieces(const Repository& repository, const RemoteFile& file, const std::string& path,
                   const std::function<Status(Bytes)>& take) {
  constexpr std::size_t kPieceBytes = 1 << 18;
  const Result<File> input = File::open(path);
  const std::uint64_t size = input.ok() ? std::min(path_status(path).size, file.size) : 0;
  std::vector<std::uint8_t> piece;
  for (std::uint64_t done = 0; done < size;) {
    piece.resize(std::min<std::uint64_t>(kPieceBytes, size - done));
    const std::ptrdiff_t count = input->read_at(done, piece);
    if (count <= 0) break;
    SEDUM_TRY(take(Bytes(piece).first(count)));
    done += count;
    SEDUM_TRY(report(repository.progress(), "verify", file.path, done, size));
  }
  return {};
}

class Transfer {
 public:
  Transfer(const Repository& repository, const RemoteFile& file, const std::string& path)
      : repository_(repository), file_(file), path_(path), hasher_(file.digest_kind, file.size) {}

  Status run() {
    SEDUM_TRY(hash_existing_part());
    if (size_ < file_.size) SEDUM_TRY(copy_from_cache());
    SEDUM_TRY(fetch_rest());
    if (hasher_.digest() != file_.digest) {
      // The Hub hashes only whole files, so there is no telling which part is wrong.
      SEDUM_TRY(restart());
      SEDUM_TRY(fetch_rest());
    }
    if (hasher_.digest() == file_.digest) return output_->sync();
    return discard("does not match its checksum");
  }

  Status run_until(std::uint64_t bytes) {
    wanted_ = bytes;
    SEDUM_TRY(hash_existing_part());
    return fetch_rest();
  }

 private:
  Status hash_existing_part() {
    const std::uint64_t present = path_status(path_).size;
    if (present == 0 || present > file_.size) return restart();
    SEDUM_TRY(read_pieces(repository_, file_, path_, [&](Bytes piece) {
      hasher_.update(piece);
      size_ += piece.size();
      return Status();
    }));
    if (size_ < present) return restart();
    SEDUM_ASSIGN(output_, open_for_update(path_));
    return {};
  }

  // The cached file is verified first, so that a damaged one does not cost a partial download.
  Status copy_from_cache() {
    const std::string cached = repository_.cache().find(file_);
    if (cached.empty()) return {};
    SEDUM_ASSIGN(const bool is_usable, is_intact(repository_, file_, cached));
    if (!is_usable) return {};
    SEDUM_TRY(restart());
    return read_pieces(repository_, file_, cached, [&](Bytes piece) { return write(piece); });
  }

  Status restart() {
    output_.reset();  // On Windows, a file that is open may keep its name until it is closed.
    SEDUM_TRY(remove_tree(path_));
    SEDUM_ASSIGN(output_, open_for_update(path_));
    hasher_ = Hasher(file_.digest_kind, file_.size);
    size_ = 0;
    return {};
  }

  Status fetch_rest() {
    retries_.reset();
    std::uint64_t furthest = size_;
    while (size_ < wanted_) {
      const Status status = attempt();
      if (status.ok() || has_hung_up_) break;
      // Only bytes beyond the furthest point count as progress. Otherwise a server that ignores
      // ranges and always drops the connection would be retried forever.
      if (size_ > furthest) retries_.reset();
      furthest = std::max(furthest, size_);
      SEDUM_TRY(retries_.wait_after(status.error()));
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
    retries_.heed(head);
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
    SEDUM_TRY(write(bytes));
    SEDUM_TRY(report_download());
    // Only an error can end a request early.
    has_hung_up_ = size_ >= wanted_ && size_ < file_.size;
    return has_hung_up_ ? fail(ErrorKind::kCancelled, "cancelled") : Status();
  }

  Status write(Bytes bytes) {
    SEDUM_TRY(output_->write_at(size_, bytes));
    hasher_.update(bytes);
    size_ += bytes.size();
    return {};
  }

  Status discard(std::string_view fault) {
    output_.reset();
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
  std::uint64_t wanted_ = file_.size;
  bool has_hung_up_ = false;  // It has all that is wanted, which is not the whole file.
  Retries retries_{repository_.retry_delay(), [this] { return report_download(); },
                   repository_.progress()};
};

}  // namespace

Status transfer(const Repository& repository, const RemoteFile& file, const std::string& path) {
  return Transfer(repository, file, path).run();
}

Status transfer_start(const Repository& repository, const RemoteFile& file, const std::string& path,
                      std::uint64_t bytes) {
  if (bytes >= file.size || !repository.cache().find(file).empty())
    return transfer(repository, file, path);
  if (path_status(path).size >= bytes) return {};
  return Transfer(repository, file, path).run_until(bytes);
}

Result<bool> is_intact(const Repository& repository, const RemoteFile& file,
                       const std::string& path) {
  Hasher hasher(file.digest_kind, file.size);
  SEDUM_TRY(read_pieces(repository, file, path, [&](Bytes piece) {
    hasher.update(piece);
    return Status();
  }));
  return path_status(path).size == file.size && hasher.digest() == file.digest;
}

}  // namespace sedum::store
