#include "store/url_download.h"

#include <charconv>
#include <optional>

#include "checkpoint/gguf_file.h"
#include "platform/folder.h"

namespace sedum::store {
namespace {

// Zero if the response does not say.
std::uint64_t whole_size(const HttpHead& head) {
  std::string_view text = head.header(head.status == 206 ? "content-range" : "content-length");
  text.remove_prefix(text.rfind('/') + 1);
  std::uint64_t size = 0;
  std::from_chars(text.data(), text.data() + text.size(), size);
  return size;
}

// A server publishes no checksum, so a part is continued only while the server describes the file
// as it did before. Empty if it gives too little to tell. An If-Range header would do the same, but
// a browser needs the server's leave to send one.
std::string version_of(const HttpHead& head) {
  const std::string_view tag = head.header("etag");
  const std::string_view date = head.header("last-modified");
  return tag.empty() && date.empty() ? "" : formatted("{} {} {}", whole_size(head), tag, date);
}

class UrlTransfer {
 public:
  UrlTransfer(const Settings& settings, const Url& url, const std::string& folder,
              const Progress& progress, const HeaderCheck& check)
      : settings_(settings), url_(url), folder_(folder), progress_(progress), check_(check) {}

  Result<std::string> run() {
    constexpr std::size_t kMaxVersionBytes = 1 << 16;
    SEDUM_TRY(make_folders(folder_));
    if (const Result<std::string> text = read_file(version_path_, kMaxVersionBytes); text.ok())
      version_ = *text;
    std::from_chars(version_.data(), version_.data() + version_.size(), whole_size_);
    size_ = path_status(path_).size;
    if (size_ > 0 && size_ == whole_size_) return path_;

    for (std::uint64_t furthest = size_;; furthest = std::max(furthest, size_)) {
      const Status status = attempt();
      if (status.ok()) break;
      if (size_ > furthest) retries_.reset();
      SEDUM_TRY(retries_.wait_after(status.error()));
    }
    SEDUM_TRY(output_->sync());
    return path_;
  }

 private:
  Status attempt() {
    std::vector<HttpHeader> headers;
    if (size_ > 0 && !version_.empty()) headers.push_back({"Range", formatted("bytes={}-", size_)});
    SEDUM_TRY(get_with_token(settings_, url_, headers,
                             {.head = [this](const HttpHead& head) { return begin(head); },
                              .body = [this](Bytes bytes) { return append(bytes); }}));
    // A browser undoes compression, and then gives more than the length that was stated.
    if (size_ >= whole_size_) return {};
    return fail(ErrorKind::kNetwork, "{} ended after {} of {} bytes; try again to resume", label_,
                size_, whole_size_);
  }

  Status begin(const HttpHead& head) {
    retries_.heed(head);
    if (head.status != 200 && head.status != 206 && head.status != 416) return refusal(head.status);
    const bool continues = head.status == 206 && version_of(head) == version_ &&
                           head.header("content-range").starts_with(formatted("bytes {}-", size_));
    if (!continues) {
      output_.reset();
      SEDUM_TRY(remove_tree(path_));
      size_ = 0;
      if (head.status != 200)
        return fail(ErrorKind::kNetwork, "{} changed while it was downloaded; try again", label_);
      version_ = version_of(head);
      SEDUM_TRY(replace_file(version_path_, bytes_of(version_)));
    }
    whole_size_ = whole_size(head);
    SEDUM_TRY(
        check_space(static_cast<double>(whole_size_ - std::min(whole_size_, size_)), folder_));
    SEDUM_ASSIGN(output_, open_for_update(path_));
    return {};
  }

  Status append(Bytes bytes) {
    if (!bytes.empty()) SEDUM_TRY(output_->write_at(size_, bytes));
    size_ += bytes.size();
    if (!bytes.empty() && size_ >= next_check_ && size_ != whole_size_) SEDUM_TRY(check_header());
    return report_download();
  }

  // The file is closed meanwhile, since a refusal removes it.
  Status check_header() {
    output_.reset();
    SEDUM_ASSIGN(const HeaderVerdict verdict,
                 is_gguf_file(path_) ? check_(path_) : HeaderVerdict::kAlone);
    next_check_ = verdict == HeaderVerdict::kCut ? 2 * size_ : UINT64_MAX;
    SEDUM_ASSIGN(output_, open_for_update(path_));
    return {};
  }

  Error refusal(int status) const {
    const bool may_pass = status == 408 || status == 429 || status >= 500;
    return fail(may_pass ? ErrorKind::kNetwork : ErrorKind::kNotFound, "{} answered HTTP {}; {}",
                label_, status, may_pass ? "try again later" : "check the address");
  }

  Status report_download() const {
    return report(progress_, "download", label_.substr(label_.rfind('/') + 1), size_,
                  size_ > whole_size_ ? 0 : whole_size_);
  }

  const Settings& settings_;
  const Url& url_;
  const std::string& folder_;
  const Progress& progress_;
  const HeaderCheck& check_;
  const std::string label_ = url_.label();
  const std::string path_ = folder_ + "/file";
  const std::string version_path_ = folder_ + "/version";
  std::string version_;
  std::optional<File> output_;
  std::uint64_t size_ = 0;  // How much of the file is on disk.
  std::uint64_t whole_size_ = 0;
  std::uint64_t next_check_ = kFirstHeaderBytes;
  Retries retries_{settings_.retry_delay, [this] { return report_download(); }, progress_};
};

}  // namespace

Result<std::string> download_url(const Settings& settings, const Url& url,
                                 const std::string& folder, const Progress& progress,
                                 const HeaderCheck& check) {
  SEDUM_TRY(check_may_download(settings, url.label()));
  return UrlTransfer(settings, url, folder, progress, check).run();
}

}  // namespace sedum::store
