// Models, and what computes with one: sessions, speech, images and embeddings.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "operations.h"

namespace sedum_dart {
namespace {

std::shared_ptr<sedum_model> open_range(const Job& job, const sedum_model_options& options) {
  const std::string path = copy_of(job.text("path"));
  if (path.find('\0') != std::string::npos)
    throw Failure(SEDUM_ERROR_INVALID_ARGUMENT, "`path` contains a NUL");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    const int code = errno;
    throw Failure(code == ENOENT ? SEDUM_ERROR_NOT_FOUND : SEDUM_ERROR_IO,
                  "cannot open " + path + ": " + std::generic_category().message(code));
  }
  sedum_model* model = nullptr;
  sedum_error* error = sedum_model_open_range(descriptor, job.number("offset"),
                                              job.number("length"), &options, &model);
  close(descriptor);
  check(error);
  return {model, sedum_model_release};
}

std::string open_model(Job& job) {
  const sedum_model_options options{.size = sizeof options,
                                    .backend = job.text("backend"),
                                    .threads = job.number("threads"),
                                    .cache_folder = job.text("cacheFolder")};
  const bool is_whole = job.number("offset") == 0 && job.number("length") == 0;
  // A job that sleeps in a paused model would put off the release that resumes it.
  return give(job,
              is_whole ? create(sedum_model_release, sedum_model_open, job.text("path"), &options)
                       : open_range(job, options),
              [](void* model) { sedum_model_resume(static_cast<sedum_model*>(model)); });
}

std::string set_paused(Job& job) {
  (job.number("paused") != 0 ? sedum_model_pause : sedum_model_resume)(model_of(job));
  return {};
}

std::string set_threads(Job& job) {
  sedum_model_set_threads(model_of(job), job.number("threads"));
  return {};
}

std::string describe_model(Job& job) { return bytes_from(sedum_model_describe, model_of(job)); }

std::string tokenize(Job& job) {
  return bytes_from(sedum_model_tokenize, model_of(job), job.text("text"),
                    job.flag("add_special", SEDUM_TOKENIZE_ADD_SPECIAL) |
                        job.flag("plain", SEDUM_TOKENIZE_PLAIN));
}

std::string detokenize(Job& job) {
  const auto [data, size] = job.text("tokens");
  return bytes_from(sedum_model_detokenize, model_of(job),
                    reinterpret_cast<const sedum_token*>(data), size / sizeof(sedum_token));
}

// The usage goes ahead of the vectors, as an event.
std::string embed(Job& job) {
  const std::vector<sedum_string> texts = job.texts("texts");
  const sedum_embed_options options{.size = sizeof options,
                                    .prompt_name = job.text("prompt_name"),
                                    .prompt = job.text("prompt"),
                                    .dimensions = job.number("dimensions"),
                                    .flags = job.flag("truncate", SEDUM_EMBED_TRUNCATE) |
                                             job.flag("normalize", SEDUM_EMBED_NORMALIZE),
                                    .progress = report_progress,
                                    .progress_context = &job};
  sedum_buffer* vectors = nullptr;
  const auto usage = create(sedum_buffer_release, sedum_model_embed, model_of(job), texts.data(),
                            texts.size(), &options, &vectors);
  const std::shared_ptr<sedum_buffer> owned(vectors, sedum_buffer_release);
  job.link->post(Tag::kEvent, 0, {view_of(*usage)});
  return copy_of(view_of(*owned));
}

sedum_session* session_of(const Job& job) { return job.object<sedum_session>("session"); }

std::string create_session(Job& job) {
  const sedum_session_options options{.size = sizeof options, .context = job.number("context")};
  give(job, create(sedum_session_release, sedum_session_create, model_of(job), &options));
  return std::to_string(sedum_session_context(job.object<sedum_session>("result")));
}

std::string save(Job& job) {
  return nothing_from(sedum_session_save(session_of(job), job.text("path"), job.text("notes")));
}

std::string restore(Job& job) {
  return bytes_from(sedum_session_restore, session_of(job), job.text("path"));
}

std::string chat(Job& job) {
  const sedum_string request = job.text("request");
  const auto reply = router_of(job) == nullptr ? create(sedum_reply_release, sedum_session_generate,
                                                        session_of(job), request)
                                               : create(sedum_reply_release, sedum_router_generate,
                                                        router_of(job), session_of(job), request);
  return pull_reply(*job.link, reply.get());
}

sedum_speech_options speech_options(const Job& job) {
  return {.size = sizeof(sedum_speech_options),
          .request = job.text("request"),
          .router = router_of(job),
          .sample_rate = job.number("sample_rate"),
          .channels = job.number("channels")};
}

std::string transcribe(Job& job) {
  const auto [data, size] = job.text("bytes");
  const auto recording =
      job.find("path") != nullptr
          ? create(sedum_recording_release, sedum_recording_open, job.text("path"))
          : create(sedum_recording_release, sedum_recording_open_bytes, data, size);
  const sedum_speech_options options = speech_options(job);
  const auto reply =
      create(sedum_reply_release, sedum_model_transcribe, model_of(job), recording.get(), &options);
  return pull_reply(*job.link, reply.get());
}

std::string start_listening(Job& job) {
  const sedum_speech_options options = speech_options(job);
  sedum_listener* listener = nullptr;
  job.find("reply")->slot->fill(
      create(sedum_reply_release, sedum_model_listen, model_of(job), &options, &listener));
  return give(job, {listener, sedum_listener_release});
}

std::string hear(Job& job) {
  const std::shared_ptr<void> reply = job.find("reply")->slot->take();
  return pull_reply(*job.link, static_cast<sedum_reply*>(reply.get()));
}

std::string push(Job& job) {
  const auto [data, size] = job.text("samples");
  return nothing_from(sedum_listener_push(job.object<sedum_listener>("listener"),
                                          reinterpret_cast<const float*>(data),
                                          size / sizeof(float)));
}

std::string open_image(Job& job) {
  const auto [data, size] = job.text("bytes");
  if (job.find("path") != nullptr) {
    give(job, create(sedum_image_release, sedum_image_open, job.text("path")));
  } else if (job.find("format") == nullptr) {
    give(job, create(sedum_image_release, sedum_image_open_bytes, data, size));
  } else {
    const sedum_pixels pixels{.size = sizeof pixels,
                              .format = static_cast<sedum_pixel_format>(job.number("format")),
                              .data = data,
                              .width = job.number("width"),
                              .height = job.number("height"),
                              .stride = job.number("stride")};
    give(job, create(sedum_image_release, sedum_image_create, &pixels));
  }
  return copy_of(sedum_image_url(job.object<sedum_image>("result")));
}

constexpr Operation kModelOperations[] = {
    {"model.open", open_model},
    {"model.set_paused", set_paused},
    {"model.set_threads", set_threads},
    {"model.describe", describe_model},
    {"model.tokenize", tokenize},
    {"model.detokenize", detokenize},
    {"model.embed", embed},
    {"model.transcribe", transcribe},
    {"model.listen", start_listening},
    {"listener.hear", hear},
    {"listener.push", push},
    {"session.create", create_session},
    {"session.save", save},
    {"session.restore", restore},
    {"session.chat", chat},
    {"image.open", open_image},
};

}  // namespace

std::span<const Operation> model_operations() { return kModelOperations; }

}  // namespace sedum_dart
