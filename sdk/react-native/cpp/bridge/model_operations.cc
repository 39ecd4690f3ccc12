// The device, models, embeddings and images.
#include "operations.h"

namespace sedum::bridge {
namespace {

Work device_describe(const Arguments&) {
  return [](Channel&) { return Outcome{describe_device()}; };
}

Work catalogue_describe(const Arguments&) {
  return [](Channel&) { return Outcome{describe_catalogue()}; };
}

Work memory_set_ceiling(const Arguments& given) {
  return [bytes = given.count("bytes")](Channel&) {
    set_memory_ceiling(bytes);
    return Outcome{};
  };
}

Work memory_trim(const Arguments&) {
  return [](Channel&) {
    trim_memory();
    return Outcome{};
  };
}

Work resource_close(const Arguments& given) {
  const auto resource = given.resource("handle");
  auto users = resource->users();
  for (const auto& user : users) user->cancel();
  return [users = std::move(users), share = resource->take()](Channel&) {
    for (const auto& user : users) user->wait_until_finished();
    return Outcome{};
  };
}

Work model_open(const Arguments& given) {
  return [scheduler = given.scheduler(), path = given.text("path"),
          options = ModelOptions{given.text("backend"), given.count("threads"),
                                 given.text("cacheFolder")}](Channel&) {
    return Outcome{.held = Resource::of(scheduler, Model(path, options))};
  };
}

Work model_describe(const Arguments& given) {
  return [model = given.use<Model>("model")](Channel&) { return Outcome{model->describe()}; };
}

Work model_tokenize(const Arguments& given) {
  const TokenizeOptions options{given.flag("addSpecial"), given.flag("plain")};
  return [options, text = given.text("text"), model = given.use<Model>("model")](Channel&) {
    std::string json = "[";
    for (const Token token : model->tokenize(text, options)) {
      json.append(json.size() > 1 ? "," : "").append(std::to_string(token));
    }
    return Outcome{json + "]"};
  };
}

Work model_detokenize(const Arguments& given) {
  return [bytes = given.bytes("tokens"), model = given.use<Model>("model")](Channel&) {
    const std::span tokens(reinterpret_cast<const Token*>(bytes.data()),
                           bytes.size() / sizeof(Token));
    return Outcome{json_string(model->detokenize(tokens))};
  };
}

Work model_embed(const Arguments& given) {
  EmbedOptions options{given.text("promptName"), given.text("prompt"),    given.count("dimensions"),
                       given.flag("truncate"),   given.flag("normalize"), nullptr};
  return [options, texts = given.texts("texts"),
          model = given.use<Model>("model")](Channel& channel) mutable {
    options.progress = progress_of(channel);
    const Embeddings embeddings = embed(*model, texts, options);
    const auto bytes = std::as_bytes(std::span(embeddings.values));
    return Outcome{embeddings.usage, {bytes.begin(), bytes.end()}};
  };
}

std::string model_set_paused(const Arguments& given) {
  const auto model = given.share<Model>("model");
  given.flag("paused") ? model->pause() : model->resume();
  return "null";
}

std::string model_set_threads(const Arguments& given) {
  given.share<Model>("model")->set_threads(given.count("threads"));
  return "null";
}

Outcome image_outcome(const std::shared_ptr<Scheduler>& scheduler, const Image& image) {
  return {.json = json_string(image.url()), .held = Resource::of(scheduler, image)};
}

Work image_open(const Arguments& given) {
  return [scheduler = given.scheduler(), path = given.text("path")](Channel&) {
    return image_outcome(scheduler, Image(path));
  };
}

Work image_from_bytes(const Arguments& given) {
  return [scheduler = given.scheduler(), bytes = given.bytes("bytes")](Channel&) {
    return image_outcome(scheduler, Image(std::span<const std::byte>(bytes)));
  };
}

Work image_from_pixels(const Arguments& given) {
  struct Format {
    sedum_pixel_format code;
    std::size_t channels;
  };
  const std::map<std::string, Format> formats{{"rgb", {SEDUM_PIXELS_RGB, 3}},
                                              {"rgba", {SEDUM_PIXELS_RGBA, 4}},
                                              {"bgra", {SEDUM_PIXELS_BGRA, 4}},
                                              {"grey", {SEDUM_PIXELS_GREY, 1}}};
  const auto format = formats.find(given.text("format"));
  if (format == formats.end()) Arguments::refuse("format", "must be rgb, rgba, bgra or grey");
  Pixels pixels{nullptr, given.count("width"), given.count("height"), given.count("stride"),
                format->second.code};
  Bytes data = given.bytes("data");

  // The engine is given no size, and trusts these. A double cannot overflow.
  const double row = static_cast<double>(pixels.width * format->second.channels);
  const double stride = pixels.stride == 0 ? row : static_cast<double>(pixels.stride);
  if (stride * (static_cast<double>(pixels.height) - 1) + row > static_cast<double>(data.size())) {
    Arguments::refuse("data", "is too short for its width, height, stride and format");
  }
  return [scheduler = given.scheduler(), pixels, data = std::move(data)](Channel&) mutable {
    pixels.data = data.data();
    return image_outcome(scheduler, Image(pixels));
  };
}

}  // namespace

ProgressCallback progress_of(Channel& channel) {
  return [&channel, last = std::string()](const ProgressReport& report) mutable {
    std::string json = R"({"stage":)" + json_string(report.stage) + R"(,"item":)" +
                       json_string(report.item) + R"(,"done":)" + std::to_string(report.done) +
                       R"(,"total":)" + std::to_string(report.total) + "}";
    // A download that waits says the same thing over and over.
    if (json != last) channel.send(R"("progress")", json);
    last = std::move(json);
    return !channel.is_cancelled();
  };
}

void add_model_operations(Operations& operations) {
  operations.jobs.insert({{"device.describe", device_describe},
                          {"catalogue.describe", catalogue_describe},
                          {"memory.setCeiling", memory_set_ceiling},
                          {"memory.trim", memory_trim},
                          {"resource.close", resource_close},
                          {"model.open", model_open},
                          {"model.describe", model_describe},
                          {"model.tokenize", model_tokenize},
                          {"model.detokenize", model_detokenize},
                          {"model.embed", model_embed},
                          {"image.open", image_open},
                          {"image.fromBytes", image_from_bytes},
                          {"image.fromPixels", image_from_pixels}});
  operations.actions.insert(
      {{"model.setPaused", model_set_paused}, {"model.setThreads", model_set_threads}});
}

}  // namespace sedum::bridge
