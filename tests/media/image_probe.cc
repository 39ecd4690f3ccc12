// Lets pytest put images beside Pillow and Transformers. Reads one JSON request from each line of
// standard input, and answers each with a line. Results that are large go to the file "out".
//
//   {"open": PATH} or {"url": URL}   -> {"width", "height", "url"}
//   {"decode": true, "out"}          -> {"held", "reserved"}, and the bytes of the open image
//   {"without_metadata": true}       -> {"url"}
//   {"tiling": TYPE, "processor", "vision"} -> {"placeholder", "image_token"}
//   {"lay_out": [WIDTH, HEIGHT]}     -> {"tiles", "markup"}
//   {"cut": true, "out"}             -> {}, and the patches of each tile of the open image
//
// A failure is answered with {"error"}.
#include <sedum_foreign.h>

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "base/bytes.h"
#include "media/image.h"
#include "media/tiling.h"

namespace sedum {
namespace {

class Probe {
 public:
  Result<Json> answer(const std::string& line) {
    SEDUM_ASSIGN(const Json request, parse_json(line));
    if (request.contains("open") || request.contains("url")) return open(request);
    if (request.contains("tiling")) return read_tiling(request);
    if (request.contains("lay_out")) return lay_out({request["lay_out"][0], request["lay_out"][1]});
    if (!image_) return fail(ErrorKind::kInvalidArgument, "no image is open");

    if (request.contains("without_metadata")) {
      SEDUM_ASSIGN(const std::string url, image_->url_without_metadata());
      return Json{{"url", url}};
    }

    std::ofstream out(request.at("out").get<std::string>(), std::ios::binary);
    if (request.contains("decode")) {
      const ImageSize size = image_->size();
      Resizer upright({.source = image_->layout(), .region = {.size = size}, .size = size});
      // What the decoder holds when it gives a row, which the counter of its heap shows.
      const std::ptrdiff_t start = sedum_foreign_thread_heap_bytes();
      std::ptrdiff_t held = 0;
      SEDUM_TRY(image_->decode([&](const std::uint8_t* row) {
        held = std::max(held, sedum_foreign_thread_heap_bytes() - start);
        upright.push(row);
      }));
      out << text_of(std::move(upright).finish().bytes);
      return Json{{"held", held}, {"reserved", image_->decoding_bytes()}};
    }
    SEDUM_ASSIGN(const std::vector<Rgb> tiles, tiling_.value().cut(*image_));
    for (const Rgb& tile : tiles) {
      const std::vector<float> patches = tiling_->patches(tile);
      out << text_of(bytes_of(std::span(patches)));
    }
    return Json::object();
  }

 private:
  Result<Json> open(const Json& request) {
    if (request.contains("url")) {
      SEDUM_ASSIGN(image_, Image::of_url(request["url"].get<std::string>()));
    } else {
      std::ostringstream file;
      file << std::ifstream(request["open"].get<std::string>(), std::ios::binary).rdbuf();
      SEDUM_ASSIGN(image_, Image::of_file(std::move(file).str()));
    }
    const ImageSize size = image_->size();
    return Json{{"width", size.width}, {"height", size.height}, {"url", image_->url()}};
  }

  Result<Json> read_tiling(const Json& request) {
    const Json& given = request.at("vision");
    const std::size_t side = given.value("side", 0U);
    const VisionConfig vision{
        .patch_pixels = given.at("patch"),
        .order = side == 0 ? PatchOrder::kChannelsLast : PatchOrder::kChannelsFirst,
        .merged = given.at("merged"),
        .grid = {side, side},
        .most_patches = given.value("most_patches", side * side)};
    const std::string type = request["tiling"];
    SEDUM_ASSIGN(tiling_, Tiling::read(type, request.at("processor"), vision));
    return Json{{"placeholder", tiling_->placeholder()}, {"image_token", tiling_->image_token()}};
  }

  Json lay_out(ImageSize size) const {
    const Tiling::Layout layout = tiling_.value().lay_out(size);
    Json tiles = Json::array();
    for (const Grid& grid : layout.tiles) tiles.push_back({grid.height, grid.width});
    return {{"tiles", tiles}, {"markup", layout.markup}};
  }

  std::shared_ptr<const Image> image_;
  std::optional<Tiling> tiling_;
};

}  // namespace
}  // namespace sedum

int main() try {
  sedum::Probe probe;
  for (std::string line; std::getline(std::cin, line);) {
    const auto answer = probe.answer(line);
    const sedum::Json reply =
        answer.ok() ? *answer : sedum::Json{{"error", answer.error().message}};
    std::cout << sedum::dump_json(reply) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& exception) {
  std::cerr << "image_probe: " << exception.what() << '\n';
  return 1;
}
