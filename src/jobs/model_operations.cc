// The device, models, embeddings and images, as jobs.
#include "jobs/call.h"

namespace sedum::jobs {
namespace {

Result<JobEvent> give_version(Call& /*call*/) { return text_result(sedum_version().data); }

Result<JobEvent> describe_device(Call& /*call*/) { return Call::json_from(sedum_device_describe); }

Result<JobEvent> describe_catalogue(Call& /*call*/) {
  return Call::json_from(sedum_catalogue_describe);
}

Result<JobEvent> set_ceiling(Call& call) {
  return nothing_from(sedum_memory_set_ceiling(call.get<std::uint64_t>("bytes")));
}

Result<JobEvent> trim_memory(Call& /*call*/) {
  sedum_memory_trim();
  return JobEvent{};
}

Result<JobEvent> open_model(Call& call) {
  const sedum_model_options options{.size = sizeof options,
                                    .backend = call.text("backend"),
                                    .threads = call.size("threads"),
                                    .cache_folder = call.text("cache_folder")};
  sedum_model* model = nullptr;
  if (call.has_range()) {
    SEDUM_ASSIGN(const File file, call.file());
    SEDUM_TRY(checked(sedum_model_open_range(file.descriptor(), call.get<std::uint64_t>("offset"),
                                             call.get<std::uint64_t>("length"), &options, &model)));
  } else {
    SEDUM_TRY(checked(sedum_model_open(call.text("path"), &options, &model)));
  }
  return JobEvent{.object = {ObjectType::kModel, {model, sedum_model_release}}};
}

Result<JobEvent> describe_model(Call& call) {
  return Call::json_from(
      [&](sedum_buffer** json) { return sedum_model_describe(call.model(), json); });
}

Result<JobEvent> verify_model(Call& call) { return nothing_from(sedum_model_verify(call.model())); }

Result<JobEvent> add_adapter(Call& call) {
  return nothing_from(
      sedum_model_add_adapter(call.model(), call.text("name"), call.text("folder")));
}

Result<JobEvent> remove_adapter(Call& call) {
  return nothing_from(sedum_model_remove_adapter(call.model(), call.text("name")));
}

Result<JobEvent> set_draft(Call& call) {
  return nothing_from(sedum_model_set_draft(call.model(), call.second_model()));
}

Result<JobEvent> pause_model(Call& call) {
  sedum_model_pause(call.model());
  // Another thread may have released it meanwhile, and then nothing could resume it.
  if (Registry::shared().use(call.size("model"), nullptr).object.value == nullptr)
    sedum_model_resume(call.model());
  return JobEvent{};
}

Result<JobEvent> resume_model(Call& call) {
  sedum_model_resume(call.model());
  return JobEvent{};
}

Result<JobEvent> set_threads(Call& call) {
  sedum_model_set_threads(call.model(), call.size("threads"));
  return JobEvent{};
}

Result<JobEvent> tokenize(Call& call) {
  const std::uint32_t flags = call.flag("add_special", SEDUM_TOKENIZE_ADD_SPECIAL) |
                              call.flag("plain", SEDUM_TOKENIZE_PLAIN);
  sedum_buffer* buffer = nullptr;
  SEDUM_TRY(checked(sedum_model_tokenize(call.model(), call.text("text"), flags, &buffer)));
  const std::unique_ptr<sedum_buffer> own(buffer);
  const auto* first = static_cast<const sedum_token*>(sedum_buffer_data(buffer));
  const std::size_t count = sedum_buffer_size(buffer) / sizeof(sedum_token);
  const std::vector tokens(first, first + count);
  return JobEvent{.text = dump_json(tokens)};
}

Result<JobEvent> detokenize(Call& call) {
  const auto tokens = call.get<std::vector<sedum_token>>("tokens");
  sedum_buffer* text = nullptr;
  SEDUM_TRY(checked(sedum_model_detokenize(call.model(), tokens.data(), tokens.size(), &text)));
  return text_result(content_of(text));
}

Result<JobEvent> embed_texts(Call& call) {
  const sedum_embed_options options{.size = sizeof options,
                                    .prompt_name = call.text("prompt_name"),
                                    .prompt = call.text("prompt"),
                                    .dimensions = call.size("dimensions"),
                                    .flags = call.flag("truncate", SEDUM_EMBED_TRUNCATE) |
                                             call.flag("normalize", SEDUM_EMBED_NORMALIZE),
                                    .progress = Call::report_progress,
                                    .progress_context = &call};
  const std::vector<sedum_string> texts = call.texts("texts");
  sedum_buffer* vectors = nullptr;
  sedum_buffer* usage = nullptr;
  SEDUM_TRY(checked(
      sedum_model_embed(call.model(), texts.data(), texts.size(), &options, &vectors, &usage)));
  return JobEvent{.text = content_of(usage), .bytes = content_of(vectors)};
}

JobEvent image_result(sedum_image* image) {
  Object object{ObjectType::kImage, {image, sedum_image_release}};
  return {.text = dump_json({{"url", sedum_image_url(image).data}}), .object = std::move(object)};
}

Result<JobEvent> open_image(Call& call) {
  sedum_image* image = nullptr;
  SEDUM_TRY(checked(call.has("path")
                        ? sedum_image_open(call.text("path"), &image)
                        : sedum_image_open_bytes(call.data().data(), call.data().size(), &image)));
  return image_result(image);
}

Result<JobEvent> create_image(Call& call) {
  // In the order of sedum_pixel_format.
  constexpr std::string_view kFormats[] = {"rgb", "rgba", "bgra", "grey"};
  constexpr double kChannels[] = {3, 4, 4, 1};
  const auto* format = std::ranges::find(kFormats, call.get<std::string>("format"));
  if (format == std::end(kFormats))
    return fail(ErrorKind::kInvalidArgument, "`format` must be rgb, rgba, bgra or grey");
  const sedum_pixels pixels{.size = sizeof pixels,
                            .format = static_cast<sedum_pixel_format>(format - kFormats),
                            .data = call.data().data(),
                            .width = call.size("width"),
                            .height = call.size("height"),
                            .stride = call.size("stride")};

  // The blocking function is given no size, and trusts these. A double cannot overflow.
  const double row = call.get<double>("width") * kChannels[pixels.format];
  const double bytes =
      std::max(call.get<double>("stride"), row) * (call.get<double>("height") - 1) + row;
  if (bytes > static_cast<double>(call.data().size())) {
    return fail(ErrorKind::kInvalidArgument,
                "the pixels have {} bytes, but their width, height, stride and format need {:.0f}",
                call.data().size(), bytes);
  }
  sedum_image* image = nullptr;
  SEDUM_TRY(checked(sedum_image_create(&pixels, &image)));
  return image_result(image);
}

}  // namespace

std::vector<Operation> model_operations() {
  using enum ValueType;
  return {
      {"version", give_version, {}, {}, Duration::kInstant},
      {"device.describe", describe_device},
      {"catalogue.describe", describe_catalogue},
      {"memory.set_ceiling", set_ceiling, {}, {{"bytes", kCount}}},
      {"memory.trim", trim_memory},
      {"model.open",
       open_model,
       {},
       {{"path"},
        {"descriptor", kCount},
        {"offset", kCount},
        {"length", kCount},
        {"backend"},
        {"threads", kCount},
        {"cache_folder"}}},
      {"model.describe", describe_model, {kModel}},
      {"model.verify", verify_model, {kModel}},
      {"model.add_adapter", add_adapter, {kModel}, {{"name"}, {"folder"}}},
      {"model.remove_adapter", remove_adapter, {kModel}, {{"name"}}},
      {"model.set_draft",
       set_draft,
       {kModel, {"draft", ObjectType::kModel, ObjectParameter::kOptional}}},
      {"model.pause", pause_model, {kModel}, {}, Duration::kInstant},
      {"model.resume", resume_model, {kModel}, {}, Duration::kInstant},
      {"model.set_threads", set_threads, {kModel}, {{"threads", kCount}}, Duration::kInstant},
      {"model.tokenize", tokenize, {kModel}, {{"text"}, {"add_special", kFlag}, {"plain", kFlag}}},
      {"model.detokenize", detokenize, {kModel}, {{"tokens", kTokens}}},
      {"model.embed",
       embed_texts,
       {kModel},
       {{"texts", kTexts},
        {"prompt_name"},
        {"prompt"},
        {"dimensions", kCount},
        {"truncate", kFlag},
        {"normalize", kFlag}}},
      {"image.open", open_image, {}, {{"path"}}},
      {"image.create",
       create_image,
       {},
       {{"format"}, {"width", kCount}, {"height", kCount}, {"stride", kCount}}},
  };
}

}  // namespace sedum::jobs
