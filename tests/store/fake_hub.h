// A Hub in memory, and a store that talks to it with a converter that needs no model.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/json.h"
#include "platform/folder.h"
#include "store/digest.h"
#include "store/store.h"
#include "support/testing.h"

namespace sedum::store {

inline const std::string kEndpoint = "https://hub.test";
inline const std::string kName = "Owner/Model";

inline std::string digest_of(DigestKind kind, std::string_view content) {
  Hasher hasher(kind, content.size());
  hasher.update(bytes_of(content));
  return hasher.digest();
}

// Text in which no two stretches are alike, so that a misplaced one is noticed.
inline std::string counting_text(std::size_t size) {
  std::string text;
  for (int number = 0; text.size() < size; ++number) text += std::to_string(number) + ",";
  return text.substr(0, size);
}

inline std::string header_of(const HttpRequest& request, std::string_view name) {
  return std::string(HttpHead{0, request.headers}.header(name));
}

struct Served {
  int status = 200;
  std::vector<HttpHeader> headers;
  std::string body;
  std::size_t drop_after = std::string::npos;  // Bytes of the body.
};

class FakeHub {
 public:
  std::string commit = std::string(40, 'a');
  std::map<std::string, std::string> files{{"config.json", "{}"},
                                           {"tokenizer.json", "[]"},
                                           {"model.safetensors", counting_text(1000)},
                                           {"README.md", "not needed"}};
  // May change a response before it is delivered.
  std::function<void(const HttpRequest&, Served&)> tamper;
  std::vector<HttpRequest> requests;

  void tamper_with(const std::string& file, std::function<void(Served&)> change) {
    tamper = [file, change = std::move(change)](const HttpRequest& request, Served& served) {
      if (request.url.ends_with(file)) change(served);
    };
  }

  // The Range header of each request for a file; empty where there was none.
  std::vector<std::string> ranges_of(std::string_view file) const {
    std::vector<std::string> ranges;
    for (const HttpRequest& request : requests) {
      if (request.url.ends_with(file)) ranges.push_back(header_of(request, "range"));
    }
    return ranges;
  }

  void perform(const HttpRequest& request, HttpResponse& response) {
    const std::lock_guard lock(mutex_);
    requests.push_back(request);
    Served served = answer(request);
    if (tamper) tamper(request, served);
    if (!response.write({}) || !response.start({served.status, served.headers})) return;
    const std::string sent = served.body.substr(0, served.drop_after);
    for (std::size_t at = 0; at < sent.size(); at += kPiece) {
      if (!response.write(bytes_of(sent.substr(at, kPiece)))) return;
    }
    if (sent.size() < served.body.size()) response.fail("connection reset");
  }

 private:
  static constexpr std::size_t kPiece = 100;

  Served answer(const HttpRequest& request) const {
    const std::string& url = request.url;
    if (url.ends_with("/revision/main")) return {.body = dump_json({{"sha", commit}})};
    if (url.find("/tree/") != url.npos) return {.body = listing()};
    for (const auto& [path, content] : files) {
      if (!url.ends_with("/" + path)) continue;
      const std::string range = header_of(request, "range");
      if (range.empty()) return {.body = content};
      const std::size_t first = std::stoul(range.substr(range.find('=') + 1));
      const std::string part =
          formatted("bytes {}-{}/{}", first, content.size() - 1, content.size());
      return {206, {{"Content-Range", part}}, content.substr(first)};
    }
    return {.status = 404};
  }

  std::string listing() const {
    Json entries = Json::array({{{"type", "directory"}, {"path", "onnx"}}});
    for (const auto& [path, content] : files) {
      Json entry{{"type", "file"},
                 {"path", path},
                 {"size", content.size()},
                 {"oid", digest_of(DigestKind::kGitBlob, content)}};
      if (path.ends_with(".safetensors") || path.ends_with(".sedum")) {
        entry["oid"] = digest_of(DigestKind::kGitBlob, "a pointer to the content");
        entry["lfs"] = {{"size", content.size()}, {"oid", digest_of(DigestKind::kSha256, content)}};
      }
      entries.push_back(entry);
    }
    return dump_json(entries);
  }

  std::mutex mutex_;
};

class StoreTest : public testing::Test {
 protected:
  static std::string read(const std::string& path) { return must(read_file(path, 1 << 20)); }

  Store store() const { return {settings, converter}; }
  Result<std::string> pull(const std::string& name = kName, const std::string& quant = "") const {
    return store().pull(name, {.quant = quant});
  }
  // Pulls until that many bytes of the weights are on disk.
  Result<std::string> pull_until(std::uint64_t bytes) const {
    const auto progress = [=](auto stage, auto item, std::uint64_t done, auto) {
      return stage != "download" || item != "model.safetensors" || done < bytes;
    };
    return store().pull(kName, {.progress = progress});
  }
  std::size_t entries() const { return must(list_folder(home / "models")).size(); }

  TemporaryFolder home;
  FakeHub hub;
  const std::string weights = hub.files.at("model.safetensors");
  Settings settings{.folder = home.path(),
                    .endpoint = kEndpoint,
                    .transport = [this](const HttpRequest& request,
                                        HttpResponse& response) { hub.perform(request, response); },
                    .retry_delay = {}};

  // A converted model is its precision, followed by its weights.
  std::vector<std::vector<std::string>> converted;  // The files that each conversion was given.
  Converter converter{
      .canonical_quant = [](std::string_view quant, bool from_gguf) -> Result<std::string> {
        return std::string(quant.empty() && from_gguf ? "original" : quant);
      },
      .default_quant = [](const std::string&) -> Result<std::string> {
        return std::string("int4");
      },
      .check = [](const std::string&, const ConvertOptions&) { return Status(); },
      .convert = [this](const std::string& folder, const std::string& destination,
                        const ConvertOptions& options) -> Status {
        converted.push_back(must(list_folder(folder)));
        std::string model = options.quant;
        for (const std::string& name : converted.back()) {
          if (name.ends_with(".safetensors")) model += read(formatted("{}/{}", folder, name));
        }
        SEDUM_ASSIGN(AtomicFile file, AtomicFile::create(destination));
        SEDUM_TRY(file.write_at(0, bytes_of(model)));
        return file.commit();
      },
      .verify = [](const std::string&, const Progress&) { return Status(); },
  };
};

}  // namespace sedum::store
