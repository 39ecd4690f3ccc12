// The native methods of sedum.internal.Native. Most are the C ABI's own functions; those here
// spread an options struct into parameters.
#include "callbacks.h"
#include "marshal.h"

namespace sedum::jni {
namespace {

using Text = sedum_string;
using Texts = std::span<const sedum_string>;

sedum_buffer* take_buffer(sedum_buffer* buffer) { return buffer; }

int32_t start_response(sedum_http_response* response, int32_t status, Texts names_and_values) {
  std::vector<sedum_http_header> headers;
  for (std::size_t index = 0; index + 1 < names_and_values.size(); index += 2)
    headers.push_back({names_and_values[index], names_and_values[index + 1]});
  return sedum_http_response_start(response, status, headers.data(), headers.size());
}

int32_t write_response(sedum_http_response* response, Text bytes) {
  return sedum_http_response_write(response, bytes.data, bytes.size);
}

sedum_error* open_store(Text folder, Text endpoint, Text token, void* silence, sedum_store** out) {
  const sedum_store_options options{sizeof options, folder, endpoint, token, on_request, silence};
  return sedum_store_open(&options, out);
}

sedum_error* pull(sedum_store* store, Text name, Text quant, jobject sink, sedum_buffer** out) {
  const sedum_convert_options options{sizeof options, quant, on_progress, sink};
  return sedum_store_pull(store, name, &options, out);
}

sedum_error* open_model(Text path, Text backend, size_t threads, Text cache_folder,
                        sedum_model** out) {
  const sedum_model_options options{sizeof options, backend, threads, cache_folder};
  return sedum_model_open(path, &options, out);
}

sedum_error* open_model_range(int32_t descriptor, uint64_t offset, uint64_t length, Text backend,
                              size_t threads, Text cache_folder, sedum_model** out) {
  const sedum_model_options options{sizeof options, backend, threads, cache_folder};
  return sedum_model_open_range(descriptor, offset, length, &options, out);
}

sedum_error* detokenize(sedum_model* model, std::span<const sedum_token> tokens,
                        sedum_buffer** out) {
  return sedum_model_detokenize(model, tokens.data(), tokens.size(), out);
}

sedum_error* embed(sedum_model* model, Texts texts, Text prompt_name, Text prompt,
                   size_t dimensions, uint32_t flags, jobject sink, Slot usage,
                   sedum_buffer** out) {
  const sedum_embed_options options{sizeof options, prompt_name, prompt, dimensions,
                                    flags,          on_progress, sink};
  sedum_buffer* json = nullptr;
  sedum_error* error = sedum_model_embed(model, texts.data(), texts.size(), &options, out, &json);
  usage.set(std::bit_cast<jlong>(json));
  return error;
}

sedum_error* create_session(sedum_model* model, size_t context, sedum_session** out) {
  const sedum_session_options options{sizeof options, context};
  return sedum_session_create(model, &options, out);
}

sedum_error* next_event(sedum_reply* reply, Slot kind, Text* out) {
  sedum_event_kind found = SEDUM_EVENT_DONE;
  sedum_error* error = sedum_reply_next(reply, &found, out);
  kind.set(found);
  return error;
}

sedum_error* create_router(Text url, Text model, Text api_key, Text speech_model, Text folder,
                           uint64_t budget_tokens, double timeout_seconds, double deadline_seconds,
                           uint32_t flags, void* silence, sedum_router** out) {
  const sedum_router_options options{.size = sizeof options,
                                     .url = url,
                                     .model = model,
                                     .api_key = api_key,
                                     .transport = on_request,
                                     .consent = on_consent,
                                     .context = silence,
                                     .folder = folder,
                                     .budget_tokens = budget_tokens,
                                     .timeout_seconds = timeout_seconds,
                                     .deadline_seconds = deadline_seconds,
                                     .flags = flags,
                                     .speech_model = speech_model};
  return sedum_router_create(&options, out);
}

sedum_error* prepare(sedum_router* router, sedum_model* model, Text calibration, jobject sink) {
  const sedum_prepare_options options{sizeof options, calibration, on_progress, sink};
  return sedum_router_prepare(router, model, &options);
}

sedum_error* open_recording_bytes(Text bytes, sedum_recording** out) {
  return sedum_recording_open_bytes(bytes.data, bytes.size, out);
}

sedum_error* transcribe(sedum_model* model, sedum_recording* recording, Text request,
                        sedum_router* router, sedum_reply** out) {
  const sedum_speech_options options{sizeof options, request, router};
  return sedum_model_transcribe(model, recording, &options, out);
}

sedum_error* listen(sedum_model* model, Text request, sedum_router* router, size_t sample_rate,
                    size_t channels, Slot listener, sedum_reply** out) {
  const sedum_speech_options options{sizeof options, request, router, sample_rate, channels};
  sedum_listener* made = nullptr;
  sedum_error* error = sedum_model_listen(model, &options, &made, out);
  listener.set(std::bit_cast<jlong>(made));
  return error;
}

sedum_error* push(sedum_listener* listener, std::span<const float> samples) {
  return sedum_listener_push(listener, samples.data(), samples.size());
}

sedum_error* open_image_bytes(Text bytes, sedum_image** out) {
  return sedum_image_open_bytes(bytes.data, bytes.size, out);
}

// The caller has checked that `bytes` holds every row.
sedum_error* create_image(Text bytes, sedum_pixel_format format, size_t width, size_t height,
                          size_t stride, sedum_image** out) {
  const sedum_pixels pixels{sizeof pixels, format, bytes.data, width, height, stride};
  return sedum_image_create(&pixels, out);
}

sedum_error* open_index(Text folder, uint32_t flags, sedum_model* model, Text model_name,
                        sedum_index** out) {
  const sedum_index_options options{sizeof options, flags, model, model_name};
  return sedum_index_open(folder, &options, out);
}

sedum_error* add_text(sedum_index* index, Text source, Text text, Text format, jobject sink,
                      sedum_buffer** out) {
  const sedum_add_options options{sizeof options, format, on_progress, sink};
  return sedum_index_add_text(index, source, text, &options, out);
}

sedum_error* add_path(sedum_index* index, Text path, Text format, jobject sink,
                      sedum_buffer** out) {
  const sedum_add_options options{sizeof options, format, on_progress, sink};
  return sedum_index_add_path(index, path, &options, out);
}

template <auto kSearch>
sedum_error* search(sedum_index* index, Text subject, uint32_t flags, size_t limit, Text mode,
                    sedum_buffer** out) {
  const sedum_search_options options{sizeof options, flags, limit, mode};
  return kSearch(index, subject, &options, out);
}

std::vector<Method> methods() {
  return {
      returning<sedum_version>("version"),
      returning<take_buffer>("takeBuffer"),
      writing<sedum_device_describe>("describeDevice"),
      writing<sedum_catalogue_describe>("describeCatalogue"),
      returning<sedum_memory_set_ceiling>("setCeiling"),
      returning<sedum_memory_trim>("trim"),

      returning<start_response>("startResponse"),
      returning<write_response>("writeResponse"),
      returning<sedum_http_response_fail>("failResponse"),

      writing<open_store>("openStore"),
      writing<pull>("pull"),
      writing<sedum_store_list>("listStore"),
      returning<sedum_store_remove>("removeFromStore"),
      returning<sedum_store_release>("releaseStore"),

      writing<open_model>("openModel"),
      writing<open_model_range>("openModelRange"),
      writing<sedum_model_describe>("describeModel"),
      returning<sedum_model_verify>("verify"),
      returning<sedum_model_pause>("pause"),
      returning<sedum_model_resume>("resume"),
      returning<sedum_model_set_threads>("setThreads"),
      writing<sedum_model_tokenize>("tokenize"),
      writing<detokenize>("detokenize"),
      writing<embed>("embed"),
      returning<sedum_model_release>("releaseModel"),

      writing<create_session>("createSession"),
      returning<sedum_session_context>("contextOf"),
      returning<sedum_session_save>("save"),
      writing<sedum_session_restore>("restore"),
      writing<sedum_session_generate>("generate"),
      returning<sedum_session_release>("releaseSession"),

      writing<next_event>("nextEvent"),
      returning<sedum_reply_cancel>("cancelReply"),
      returning<sedum_reply_release>("releaseReply"),

      writing<create_router>("createRouter"),
      returning<prepare>("prepare"),
      writing<sedum_router_generate>("route"),
      returning<sedum_router_set_online>("setOnline"),
      writing<sedum_router_describe>("describeRouter"),
      returning<sedum_router_release>("releaseRouter"),

      writing<sedum_recording_open>("openRecording"),
      writing<sedum_recording_open_range>("openRecordingRange"),
      writing<open_recording_bytes>("openRecordingBytes"),
      returning<sedum_recording_release>("releaseRecording"),
      writing<transcribe>("transcribe"),
      writing<listen>("listen"),
      returning<push>("push"),
      returning<sedum_listener_release>("releaseListener"),

      writing<sedum_image_open>("openImage"),
      writing<open_image_bytes>("openImageBytes"),
      writing<create_image>("createImage"),
      returning<sedum_image_url>("urlOf"),
      returning<sedum_image_release>("releaseImage"),

      writing<open_index>("openIndex"),
      writing<add_text>("addText"),
      writing<add_path>("addPath"),
      writing<sedum_index_remove>("removeFromIndex"),
      writing<search<sedum_index_search>>("search"),
      writing<search<sedum_index_ground>>("ground"),
      writing<sedum_index_describe>("describeIndex"),
      writing<sedum_index_list>("listIndex"),
      returning<sedum_index_release>("releaseIndex"),
  };
}

void register_methods(JNIEnv* env) {
  jclass native = env->FindClass("sedum/internal/Native");
  check_java(env);
  for (Method& each : methods()) {
    const JNINativeMethod entry{const_cast<char*>(each.name), each.signature.data(), each.entry};
    env->RegisterNatives(native, &entry, 1);
    check_java(env);
  }
}

}  // namespace
}  // namespace sedum::jni

// NOLINTNEXTLINE(readability-identifier-naming): the name is JNI's.
extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void*) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  try {
    sedum::jni::find_callbacks(machine, env);
    sedum::jni::register_methods(env);
    return JNI_VERSION_1_6;
  } catch (...) {
    return JNI_ERR;
  }
}
