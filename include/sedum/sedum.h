/* Sedum's C ABI. docs/reference/api.md is its manual.
 *
 * Rules that hold for every function:
 * - A call that can fail returns a sedum_error, which is NULL on success and is otherwise the
 *   caller's to release. Results are written only on success.
 * - Text is UTF-8, passed as a pointer and a length. Text from Sedum also ends in a NUL.
 * - An options struct starts with its own size, so that it can grow. Zero the struct, set `size`,
 *   then set what you need: zero always means the default, as does a NULL pointer to options.
 * - Handles are counted. A session keeps its model alive and a reply its session, so they can be
 *   released in any order. Releasing NULL does nothing.
 * - Stores and models can be used from any number of threads. A session does one thing at a time
 *   and answers SEDUM_ERROR_BUSY otherwise.
 * - Enumerations and JSON results may gain members. Ignore those that you do not know.
 */
#ifndef SEDUM_SEDUM_H_
#define SEDUM_SEDUM_H_

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define SEDUM_API
#else
#define SEDUM_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Text, buffers and errors ---- */

typedef struct sedum_string {
  const char* data;
  size_t size;
} sedum_string;

SEDUM_API sedum_string sedum_version(void);

/* A result of any length. Its data is aligned for any type. */
typedef struct sedum_buffer sedum_buffer;
SEDUM_API const void* sedum_buffer_data(const sedum_buffer* buffer);
SEDUM_API size_t sedum_buffer_size(const sedum_buffer* buffer); /* In bytes. */
SEDUM_API void sedum_buffer_release(sedum_buffer* buffer);

typedef int32_t sedum_error_kind;
enum {
  SEDUM_ERROR_INVALID_ARGUMENT = 1,
  SEDUM_ERROR_NOT_FOUND = 2,
  SEDUM_ERROR_CORRUPT = 3,
  SEDUM_ERROR_UNSUPPORTED = 4,
  SEDUM_ERROR_IO = 5,
  SEDUM_ERROR_NETWORK = 6,
  SEDUM_ERROR_OUT_OF_MEMORY = 7,
  SEDUM_ERROR_CONTEXT_FULL = 8,
  SEDUM_ERROR_CANCELLED = 9,
  SEDUM_ERROR_BUSY = 10,
  SEDUM_ERROR_INTERNAL = 11,
  /* The model finished, but its answer or a call does not satisfy the request's schema or tools. */
  SEDUM_ERROR_INVALID_ANSWER = 12
};

typedef struct sedum_error sedum_error;
SEDUM_API sedum_error_kind sedum_error_get_kind(const sedum_error* error);
SEDUM_API sedum_string sedum_error_get_message(const sedum_error* error); /* One line. */
/* The figures of the message that a program can act on, or zero: the least memory ceiling that
 * would do, in bytes, and the length of a prompt that does not fit the context. */
SEDUM_API uint64_t sedum_error_get_needed_ceiling(const sedum_error* error);
SEDUM_API size_t sedum_error_get_prompt_tokens(const sedum_error* error);
SEDUM_API void sedum_error_release(sedum_error* error);

/* ---- The device ---- */

/* JSON: the processor, its kernel sets, the default thread count, the device's memory and this
 * process's. */
SEDUM_API sedum_error* sedum_device_describe(sedum_buffer** json);

/* These three make a report for a bug, and need no model. */

/* JSON: the operating system, the device's model and its kinds of core. */
SEDUM_API sedum_error* sedum_device_describe_system(sedum_buffer** json);
/* Compares "npu", "vulkan" or one of the device's kernel sets with the reference back end. JSON: a
 * `status` of "passed", "failed" or "unavailable", and the `reason` for either of the last two. */
SEDUM_API sedum_error* sedum_device_self_test(sedum_string name, sedum_buffer** json);
/* JSON: the int8 peak, the bandwidth, and prefill and decode speeds with random weights in a small
 * model's shape. Takes seconds, and about 100 MB. Zero threads means the default. */
SEDUM_API sedum_error* sedum_device_measure(size_t threads, sedum_buffer** json);

/* JSON: an array of the models that have a short name, each with whether it `fits` this device. */
SEDUM_API sedum_error* sedum_catalogue_describe(sedum_buffer** json);

/* ---- Memory ---- */

/* Bounds all the resident memory that Sedum uses, mapped weights included. Zero means no bound.
 * Weights that do not fit are read from their files as they are needed, which changes no result.
 * What cannot fit even so fails with SEDUM_ERROR_OUT_OF_MEMORY before it is allocated, and says
 * what ceiling would do. */
SEDUM_API sedum_error* sedum_memory_set_ceiling(uint64_t bytes);
/* For the system's low-memory warning: frees all but the sessions' own state. It waits for nothing.
 */
SEDUM_API void sedum_memory_trim(void);

/* Counts memory of the app's own against the ceiling, such as a request that it is about to
 * receive. Sedum makes room for it, or fails as for its own memory. Nothing is allocated. */
typedef struct sedum_reservation sedum_reservation;
SEDUM_API sedum_error* sedum_memory_reserve(size_t bytes, sedum_reservation** reservation);
/* Shrinking cannot fail. After a failure the reservation is as it was. */
SEDUM_API sedum_error* sedum_reservation_resize(sedum_reservation* reservation, size_t bytes);
SEDUM_API void sedum_reservation_release(sedum_reservation* reservation);

/* ---- Converting ---- */

typedef struct sedum_progress {
  size_t size;
  sedum_string stage; /* "wait", "download", "verify", "calibrate", "convert" or "note" */
  sedum_string item;  /* A file or tensor name, or nothing. For a note, a sentence for the user. */
  uint64_t done;
  uint64_t total; /* Zero if unknown. */
} sedum_progress;

/* Called on the thread that started the job. Return non-zero to cancel it. */
typedef int32_t (*sedum_progress_callback)(void* context, const sedum_progress* progress);

typedef struct sedum_convert_options {
  size_t size;
  /* "int3", "int4", "int5", "int6", "int8" or "f32". The default is "int8" for embedding models and
   * Whisper, "original" (its own codes) for a GGUF file, "int5" for a text model of 1.5 to 2
   * billion parameters, and otherwise "int4". */
  sedum_string quant;
  sedum_progress_callback progress;
  void* progress_context;
  size_t threads;
  /* For int4: the size that the file may have, in bits for each parameter. Each weight then gets
   * from 3 to 8 bits, by how sensitive it measures. */
  double bits;
  sedum_string cache; /* "k8v4", "int8", "int16" or "f32". Default: chosen for each layer. */
  sedum_string lora;  /* The folder of a PEFT adapter to merge into a checkpoint. */
} sedum_convert_options;

/* Writes a .sedum file from a checkpoint folder or a GGUF file. It appears whole or not at all. */
SEDUM_API sedum_error* sedum_convert(sedum_string source, sedum_string destination,
                                     const sedum_convert_options* options);

/* ---- The network, which the app supplies ---- */

typedef struct sedum_http_header {
  sedum_string name;
  sedum_string value;
} sedum_http_header;

typedef struct sedum_http_request {
  size_t size;
  sedum_string method;
  sedum_string url;
  const sedum_http_header* headers;
  size_t header_count;
  sedum_string body;
} sedum_http_request;

/* Where a transport delivers one response: start once, then write any number of times, or fail.
 * Start and write return non-zero when the transport should drop the request. An empty write, at
 * any time, only asks that question: make one now and then while waiting. Make all of these calls
 * on the thread that called the transport. */
typedef struct sedum_http_response sedum_http_response;
SEDUM_API int32_t sedum_http_response_start(sedum_http_response* response, int32_t status,
                                            const sedum_http_header* headers, size_t header_count);
SEDUM_API int32_t sedum_http_response_write(sedum_http_response* response, const void* data,
                                            size_t size);
SEDUM_API void sedum_http_response_fail(sedum_http_response* response, sedum_string reason);

/* Performs one request and returns when it is over. It must not follow redirects: Sedum does, so
 * that credentials stay with their origin. */
typedef void (*sedum_transport)(void* context, const sedum_http_request* request,
                                sedum_http_response* response);

/* ---- The model store ---- */

typedef struct sedum_store sedum_store;

typedef struct sedum_store_options {
  size_t size;
  sedum_string folder;       /* Default: $SEDUM_HOME, else sedum/ in the XDG cache. */
  sedum_string endpoint;     /* Default: $HF_ENDPOINT, else https://huggingface.co */
  sedum_string token;        /* Default: $HF_TOKEN, else that of `hf auth login`. */
  sedum_transport transport; /* Without one, or under $HF_HUB_OFFLINE, nothing is downloaded. */
  void* transport_context;
} sedum_store_options;

SEDUM_API sedum_error* sedum_store_open(const sedum_store_options* options, sedum_store** store);
SEDUM_API void sedum_store_release(sedum_store* store);

/* Gives the path of a .sedum file for `name`: a name from the catalogue, a Hugging Face owner/name
 * or owner/name/file, a checkpoint folder, or a .gguf or .sedum file. What is not in the store yet
 * is downloaded and converted, once, and a file that has changed since it was verified is verified
 * again. The options `bits`, `cache` and `lora` are refused. */
SEDUM_API sedum_error* sedum_store_pull(sedum_store* store, sedum_string name,
                                        const sedum_convert_options* options, sedum_buffer** path);
/* JSON: an array of {name, quant, path, bytes, complete, default}. `default` marks the precision
 * that the name alone means. An unfinished download has an empty quant, and a .sedum file that was
 * downloaded as it is has "published". */
SEDUM_API sedum_error* sedum_store_list(sedum_store* store, sedum_buffer** json);
/* Removes one precision of a model or, with an empty `quant`, all that is stored under its name. */
SEDUM_API sedum_error* sedum_store_remove(sedum_store* store, sedum_string name,
                                          sedum_string quant);

/* ---- Models ---- */

typedef struct sedum_model sedum_model;
typedef int32_t sedum_token;

typedef struct sedum_model_options {
  size_t size;
  /* "auto" (the default), "cpu", "npu", "vulkan" or "reference". "auto" takes an accelerator only
   * if "measure", which times them all and then chooses, has found it faster on this device. One
   * that does not start, or is lost, gives way to the CPU; sedum_model_describe says so. */
  sedum_string backend;
  size_t threads; /* Default: the least of big cores, affinity and cgroup quota. */
  /* For measurements and compiled graphs. Default: "cache" in the default store's folder. */
  sedum_string cache_folder;
} sedum_model_options;

SEDUM_API sedum_error* sedum_model_open(sedum_string path, const sedum_model_options* options,
                                        sedum_model** model);
/* Opens a model that lies inside another file, such as an APK. The offset must be a multiple of 4,
 * and a length of zero means the rest of the file. The descriptor can be closed afterwards. On
 * Windows it is the C runtime's, as `_open_osfhandle` gives. */
SEDUM_API sedum_error* sedum_model_open_range(int32_t descriptor, uint64_t offset, uint64_t length,
                                              const sedum_model_options* options,
                                              sedum_model** model);
SEDUM_API void sedum_model_release(sedum_model* model);

/* Reads a LoRA adapter from a folder that PEFT saved, in the place of any other with that name. A
 * request chooses it with `"adapter": name`. The model's weights are neither copied nor changed.
 * Both functions are safe during replies, which finish with the adapter that they began with. */
SEDUM_API sedum_error* sedum_model_add_adapter(sedum_model* model, sedum_string name,
                                               sedum_string folder);
SEDUM_API sedum_error* sedum_model_remove_adapter(sedum_model* model, sedum_string name);

/* Lets a smaller chat model with the same tokenizer, or a draft head, draft tokens for this one,
 * which makes replies faster and never changes them. The model keeps `draft` alive, and NULL
 * removes it. Replies that are running keep the one that they began with. Like any open model, a
 * draft takes part of a memory ceiling, which leaves less of it for the context. */
SEDUM_API sedum_error* sedum_model_set_draft(sedum_model* model, const sedum_model* draft);

/* For heat, or for going to the background. All three return at once, take effect in the middle of
 * a step, and change no result. While a model is paused, calls that compute with it sleep, and its
 * replies can still be cancelled. Pauses do not nest, and releasing the model resumes it. */
SEDUM_API void sedum_model_pause(sedum_model* model);
SEDUM_API void sedum_model_resume(sedum_model* model);
/* Zero, or more than the model was opened with, means as many as it was opened with. */
SEDUM_API void sedum_model_set_threads(sedum_model* model, size_t threads);

/* JSON: the model's shape, sizes, memory needs and sampling defaults. */
SEDUM_API sedum_error* sedum_model_describe(const sedum_model* model, sedum_buffer** json);
/* Reads the whole file and checks every checksum. */
SEDUM_API sedum_error* sedum_model_verify(const sedum_model* model);
/* JSON: this machine's int8 peak and read bandwidth, measured now with the model's own kernels,
 * threads and pages. Takes a fraction of a second. */
SEDUM_API sedum_error* sedum_model_measure_limits(const sedum_model* model, sedum_buffer** json);
/* The number of logits in a row. */
SEDUM_API size_t sedum_model_vocabulary_size(const sedum_model* model);

enum {
  SEDUM_TOKENIZE_ADD_SPECIAL = 1, /* Add what the model puts around raw text, such as BOS. */
  SEDUM_TOKENIZE_PLAIN = 2        /* Text that spells a control token stays text. */
};
/* The buffer holds sedum_token values. */
SEDUM_API sedum_error* sedum_model_tokenize(const sedum_model* model, sedum_string text,
                                            uint32_t flags, sedum_buffer** tokens);
/* The tokens' bytes, which are not valid UTF-8 if the tokens end inside a character. */
SEDUM_API sedum_error* sedum_model_detokenize(const sedum_model* model, const sedum_token* tokens,
                                              size_t count, sedum_buffer** text);
/* JSON: `text` and `tokens`, the prompt that sedum_session_generate would run for this request, and
 * `least_ceiling_bytes`, the memory ceiling under which a new session could answer it. */
SEDUM_API sedum_error* sedum_model_render(const sedum_model* model, sedum_string request,
                                          sedum_buffer** json);

/* ---- Sessions ---- */

typedef struct sedum_session sedum_session;

typedef struct sedum_session_options {
  size_t size;
  /* In tokens. Default: the model's own, or what a ceiling allows. Memory is taken as it fills. */
  size_t context;
} sedum_session_options;

SEDUM_API sedum_error* sedum_session_create(const sedum_model* model,
                                            const sedum_session_options* options,
                                            sedum_session** session);
SEDUM_API void sedum_session_release(sedum_session* session);

/* Appends tokens, and writes the logits that follow each of the last `logit_rows` of them. On
 * failure the session holds what it held before, and `logits` may have been written to. */
SEDUM_API sedum_error* sedum_session_feed(sedum_session* session, const sedum_token* tokens,
                                          size_t count, float* logits, size_t logit_rows);
/* Forgets all but the first `length` tokens. A model with windows or recurrent layers may have to
 * compute some of those again, which the next feed does, even one of no tokens. */
SEDUM_API sedum_error* sedum_session_truncate(sedum_session* session, size_t length);
/* Chooses the adapter for sedum_session_feed, or with an empty name none. Each request chooses
 * anew. After a change, the next feed computes the session's tokens again. */
SEDUM_API sedum_error* sedum_session_set_adapter(sedum_session* session, sedum_string name);
SEDUM_API size_t sedum_session_length(const sedum_session* session);
SEDUM_API size_t sedum_session_context(const sedum_session* session);

/* Writes the session's tokens and state, with any bytes of the app's own, such as its messages. The
 * file appears whole or not at all. */
SEDUM_API sedum_error* sedum_session_save(sedum_session* session, sedum_string path,
                                          sedum_string notes);
/* Replaces what the session holds with a file that was saved with the same model. `notes` may be
 * NULL. On failure the session holds what it held before. */
SEDUM_API sedum_error* sedum_session_restore(sedum_session* session, sedum_string path,
                                             sedum_buffer** notes);
/* Gives the notes of a saved session without restoring it, and so without a model. */
SEDUM_API sedum_error* sedum_session_read_notes(sedum_string path, sedum_buffer** notes);

/* ---- Replies ---- */

typedef struct sedum_reply sedum_reply;

/* Checks a request and starts its reply; the work is done inside sedum_reply_next. The request is
 * JSON in the shape of OpenAI's: the whole conversation as `messages`, or raw text as `prompt`.
 * Whatever start of it this session or another already holds is not computed again. Replies that
 * are pulled from different threads share their passes over the weights. */
SEDUM_API sedum_error* sedum_session_generate(sedum_session* session, sedum_string request,
                                              sedum_reply** reply);

typedef int32_t sedum_event_kind;
enum {
  SEDUM_EVENT_DONE = 0,      /* JSON: the whole reply, its finish reason, usage and timings. */
  SEDUM_EVENT_TEXT = 1,      /* The next piece of the answer, in whole characters. */
  SEDUM_EVENT_REASONING = 2, /* The next piece of the model's reasoning. */
  SEDUM_EVENT_LOGPROBS = 3,  /* JSON: one token's log-probability and its rivals', if asked for. */
  SEDUM_EVENT_TOOL_CALL = 4, /* JSON: the start of a call, or the next piece of its arguments. */
  /* JSON: why all earlier events are void, and another answer follows. Only a request with
   * `"restart": true` gets it. */
  SEDUM_EVENT_RESTART = 5,
  SEDUM_EVENT_SEGMENT = 6, /* JSON: final text that was heard, with its times. */
  SEDUM_EVENT_PARTIAL = 7, /* JSON: the text since the last segment, which may yet change. */
  SEDUM_EVENT_PROGRESS = 8 /* JSON: how much sound has been taken in. */
};

/* Computes until there is an event. `data` is valid until the next call. The last event is
 * SEDUM_EVENT_DONE, also after cancelling, and further calls repeat it. */
SEDUM_API sedum_error* sedum_reply_next(sedum_reply* reply, sedum_event_kind* kind,
                                        sedum_string* data);
/* JSON: who gave the event that was pulled last. `served_by` is "device" or "cloud", and `model` is
 * the cloud's, or null. `private` says whether a message made from this reply must be marked so.
 * Call it on the thread that pulls the reply. */
SEDUM_API sedum_error* sedum_reply_describe(const sedum_reply* reply, sedum_buffer** json);
/* Safe from any thread and from a signal handler. The session stays usable. */
SEDUM_API void sedum_reply_cancel(sedum_reply* reply);
/* Adds a count, for a thread that uses the reply or its data while another may release it. */
SEDUM_API void sedum_reply_retain(sedum_reply* reply);
/* Drops a count. Dropping the last cancels the reply, and waits for a sedum_reply_next that another
 * thread is inside, which then fails with SEDUM_ERROR_CANCELLED. */
SEDUM_API void sedum_reply_release(sedum_reply* reply);

/* ---- Routing between the device and a cloud ---- */

/* Without a router, no request ever leaves the device. One can be used from any number of threads,
 * and for any number of models. */
typedef struct sedum_router sedum_router;

/* Asked before a request leaves, on the thread that pulls its reply. `question` is JSON: the `url`,
 * the `reason`, and the very `body` that would be sent. Return non-zero to allow it. */
typedef int32_t (*sedum_consent_callback)(void* context, sedum_string question);

typedef struct sedum_router_options {
  size_t size;
  sedum_string url; /* Of an OpenAI-compatible API, such as https://api.openai.com/v1 */
  sedum_string model;
  sedum_string api_key;
  sedum_transport transport;      /* It is called on threads of Sedum's own, several at once. */
  sedum_consent_callback consent; /* Without one, every hand-off is allowed. */
  void* context;                  /* For these three callbacks. */
  /* Called once when they will be called no more, also if creating the router fails. */
  void (*dispose)(void* context);
  sedum_string folder;    /* Where calibrations are kept. Default: as for a store. */
  uint64_t budget_tokens; /* The most that this router may use, in and out. Default: no limit. */
  double timeout_seconds; /* Of silence from the cloud. Default: 20. */
  /* For it to start an answer, over all attempts. Default: 2.25 times the timeout, or 15 times
   * while it shows signs of life. */
  double deadline_seconds;
  uint32_t flags;
  sedum_string speech_model; /* For /audio/transcriptions. Without one, no sound ever leaves. */
} sedum_router_options;

enum {
  SEDUM_ROUTER_NO_REDACTION = 1, /* Send personal data and secrets as they are. */
  SEDUM_ROUTER_HAS_BUDGET = 2,   /* A `budget_tokens` of zero then allows nothing. */
  SEDUM_ROUTER_NO_CLOUD = 4      /* It only gives replies a confidence, and needs no transport. */
};

SEDUM_API sedum_error* sedum_router_create(const sedum_router_options* options,
                                           sedum_router** router);
/* A reply keeps its router alive. The last to go waits for the transport to return. */
SEDUM_API void sedum_router_release(sedum_router* router);

typedef struct sedum_prepare_options {
  size_t size;
  sedum_string calibration; /* The path of a file from sedum_model_calibrate. */
  sedum_progress_callback progress;
  void* progress_context;
  uint32_t flags;
} sedum_prepare_options;

enum { SEDUM_PREPARE_NO_BACKGROUND = 1 /* Leave a provisional probe as it is. */ };

/* Readies the router to judge a model's replies. Without a path, it takes the calibration that its
 * folder has for the model, or that came with the model. If there is none, it fits a provisional
 * probe, which takes some seconds. The real one is then fitted on a thread of its own, whenever no
 * model is in use, until the model or the router is released. Until then, confidence is null. */
SEDUM_API sedum_error* sedum_router_prepare(sedum_router* router, const sedum_model* model,
                                            const sedum_prepare_options* options);
/* As sedum_session_generate, but the reply may come from the cloud. */
SEDUM_API sedum_error* sedum_router_generate(sedum_router* router, sedum_session* session,
                                             sedum_string request, sedum_reply** reply);
/* Says whether the device's answer was right, by the `id` in the route of one of the last 128. */
SEDUM_API sedum_error* sedum_router_report(sedum_router* router, sedum_string id, int32_t is_right);
/* Corrects the model's calibration by all its reports, now and for later runs. Of the options, only
 * the progress is used. `result` is JSON, with the number of `reports`. */
SEDUM_API sedum_error* sedum_router_refit(sedum_router* router, const sedum_model* model,
                                          const sedum_prepare_options* options,
                                          sedum_buffer** result);
/* For the system's word on the network. A router starts out online. */
SEDUM_API void sedum_router_set_online(sedum_router* router, int32_t online);
/* JSON: its cloud, the tokens used, anything that now keeps requests on the device, and how far
 * each model's calibration has come. */
SEDUM_API sedum_error* sedum_router_describe(const sedum_router* router, sedum_buffer** json);

typedef int32_t sedum_calibration_goal;
enum {
  SEDUM_GOAL_EVEN_ODDS = 0,   /* Hand off what the device is likelier to get wrong than right. */
  SEDUM_GOAL_CLOUD_SHARE = 1, /* Hand off the share `target` of requests. */
  SEDUM_GOAL_ERROR_RATE = 2   /* Hand off as few as leave the share `target` of answers wrong. */
};

typedef struct sedum_calibrate_options {
  size_t size;
  /* The file to write. If it ends in .sedum, it is a copy of the model with the calibration inside.
   * Default: the model's own place in the folder. */
  sedum_string path;
  sedum_string folder; /* Default: as for a store. */
  sedum_calibration_goal goal;
  double target;
  size_t max_tokens; /* Of each reply. Default: 384. */
  sedum_progress_callback progress;
  void* progress_context;
  uint32_t flags;
} sedum_calibrate_options;

/* In place of any examples: finish the default calibration, from the built-in exercises. */
enum { SEDUM_CALIBRATE_BUILT_IN = 1 };

/* Answers each example on the device, fits a calibration to seven in ten, and picks its threshold
 * on the rest. `examples` has a JSON object on each line, and `report` is JSON. */
SEDUM_API sedum_error* sedum_model_calibrate(const sedum_model* model, sedum_string examples,
                                             const sedum_calibrate_options* options,
                                             sedum_buffer** report);

/* ---- Speech to text ---- */

/* An audio file, in any of the common formats. Opening it checks that it can be decoded.
 * It can be transcribed any number of times, from any threads. */
typedef struct sedum_recording sedum_recording;

SEDUM_API sedum_error* sedum_recording_open(sedum_string path, sedum_recording** recording);
/* As sedum_model_open_range, at any offset. */
SEDUM_API sedum_error* sedum_recording_open_range(int32_t descriptor, uint64_t offset,
                                                  uint64_t length, sedum_recording** recording);
/* The file's bytes are copied. */
SEDUM_API sedum_error* sedum_recording_open_bytes(const void* data, size_t size,
                                                  sedum_recording** recording);
SEDUM_API void sedum_recording_release(sedum_recording* recording);

typedef struct sedum_speech_options {
  size_t size;
  sedum_string request; /* JSON: any `language`, `translate`, `timestamps` and so on. */
  sedum_router* router; /* To hand unsure segments to its cloud. */
  size_t sample_rate;   /* These two are of live sound. Default: 16000 and 1. */
  size_t channels;
} sedum_speech_options;

/* Starts a reply of SEDUM_EVENT_SEGMENT and SEDUM_EVENT_PROGRESS events. */
SEDUM_API sedum_error* sedum_model_transcribe(const sedum_model* model,
                                              const sedum_recording* recording,
                                              const sedum_speech_options* options,
                                              sedum_reply** reply);

/* Where live sound goes in. One thread pushes to it while another pulls the reply. */
typedef struct sedum_listener sedum_listener;

/* The reply also has SEDUM_EVENT_PARTIAL events. Once it has caught up with the sound, it gives a
 * SEDUM_EVENT_PROGRESS, and then waits for more. */
SEDUM_API sedum_error* sedum_model_listen(const sedum_model* model,
                                          const sedum_speech_options* options,
                                          sedum_listener** listener, sedum_reply** reply);
/* Copies interleaved samples, from -1 to 1, and never waits for the model. With 30 seconds waiting,
 * it takes none and fails with SEDUM_ERROR_BUSY. */
SEDUM_API sedum_error* sedum_listener_push(sedum_listener* listener, const float* samples,
                                           size_t count);
/* Ends the sound. The reply goes on to give the last of its text. */
SEDUM_API void sedum_listener_release(sedum_listener* listener);

/* ---- Images ---- */

/* A request can hold an image as a `data:` URL. One of these saves it the base64, and can be made
 * from raw pixels. It can be used from any threads, and with any models. */
typedef struct sedum_image sedum_image;

/* A JPEG, PNG, WebP or GIF file, whatever its name. Only its header is checked now. */
SEDUM_API sedum_error* sedum_image_open(sedum_string path, sedum_image** image);
/* The file's bytes are copied. */
SEDUM_API sedum_error* sedum_image_open_bytes(const void* data, size_t size, sedum_image** image);

typedef int32_t sedum_pixel_format;
enum { /* A byte for each channel, in this order. Alpha is not premultiplied. */
       SEDUM_PIXELS_RGB = 0,
       SEDUM_PIXELS_RGBA = 1,
       SEDUM_PIXELS_BGRA = 2,
       SEDUM_PIXELS_GREY = 3
};

typedef struct sedum_pixels {
  size_t size;
  sedum_pixel_format format;
  const void* data; /* The top row first. It is copied. */
  size_t width;
  size_t height;
  size_t stride; /* In bytes, from one row to the next. Default: no gap. */
} sedum_pixels;

SEDUM_API sedum_error* sedum_image_create(const sedum_pixels* pixels, sedum_image** image);
/* What to put in a request's `image_url`, for as long as the handle lasts. */
SEDUM_API sedum_string sedum_image_url(const sedum_image* image);
SEDUM_API void sedum_image_release(sedum_image* image);

/* ---- Embeddings ---- */

typedef struct sedum_embed_options {
  size_t size;
  /* One of the model's prompts, to go before each text. "query" and "document" are always known,
   * and are empty where the model has none. Default: the model's default prompt, if any. */
  sedum_string prompt_name;
  sedum_string prompt; /* Or text of the app's own. */
  size_t dimensions;   /* Keep only this many of each vector's first values. Default: all. */
  uint32_t flags;
  /* Its stage is "embed", and it counts texts. It must not use the model. */
  sedum_progress_callback progress;
  void* progress_context;
} sedum_embed_options;

enum {
  SEDUM_EMBED_TRUNCATE = 1, /* Cut a text that is too long. Default: SEDUM_ERROR_CONTEXT_FULL. */
  SEDUM_EMBED_NORMALIZE = 2 /* Give unit vectors, even if the model itself does not. */
};

/* `vectors` gets a row of floats for each text, which is the same whatever other texts came with
 * it. `usage` may be NULL. It is JSON: `dimensions`, `tokens`, and how many were `truncated`. */
SEDUM_API sedum_error* sedum_model_embed(const sedum_model* model, const sedum_string* texts,
                                         size_t count, const sedum_embed_options* options,
                                         sedum_buffer** vectors, sedum_buffer** usage);

/* ---- A local index ---- */

/* Documents in a folder of the index's own, cut into passages that are found by meaning and by
 * keyword. Any number of threads and processes can use one. A change that has returned is on the
 * disk, and one that fails leaves each document as it was or as it would have become. */
typedef struct sedum_index sedum_index;

typedef struct sedum_index_options {
  size_t size;
  uint32_t flags;
  /* An embedding model. Without one, an index that exists can be described and removed from. */
  const sedum_model* model;
  sedum_string model_name; /* Kept in a new index, so that an app can find its model again. */
} sedum_index_options;

enum { SEDUM_INDEX_CREATE = 1 /* Make the index if there is none. */ };

SEDUM_API sedum_error* sedum_index_open(sedum_string folder, const sedum_index_options* options,
                                        sedum_index** index);
SEDUM_API void sedum_index_release(sedum_index* index);

typedef struct sedum_add_options {
  size_t size;
  sedum_string format; /* "text" or "markdown". Default: by the source's extension. */
  sedum_progress_callback progress;
  void* progress_context;
} sedum_add_options;

/* Adds a document under the name `source`, in place of any that has it. `report` may be NULL. */
SEDUM_API sedum_error* sedum_index_add_text(sedum_index* index, sedum_string source,
                                            sedum_string text, const sedum_add_options* options,
                                            sedum_buffer** report);
/* The same for a file, or for the text and Markdown files under a folder. */
SEDUM_API sedum_error* sedum_index_add_path(sedum_index* index, sedum_string path,
                                            const sedum_add_options* options,
                                            sedum_buffer** report);
/* Removes a document, or all that came from under a folder. */
SEDUM_API sedum_error* sedum_index_remove(sedum_index* index, sedum_string source,
                                          sedum_buffer** report);

typedef struct sedum_search_options {
  size_t size;
  uint32_t flags;
  size_t limit;      /* Default: 5. */
  sedum_string mode; /* "hybrid" (the default), "vectors" or "keywords" */
} sedum_search_options;

enum { SEDUM_SEARCH_MAY_SHARE = 1 /* A grounded request may go to a cloud. */ };

/* JSON: an array of passages, the best first, each with its `text`, `source` and `score`. */
SEDUM_API sedum_error* sedum_index_search(sedum_index* index, sedum_string query,
                                          const sedum_search_options* options, sedum_buffer** json);
/* Searches for a chat request's last question, and gives JSON: `sources`, the passages found, and
 * `request`, which is to be answered from them. The message that holds them is marked `private`,
 * unless they may be shared. */
SEDUM_API sedum_error* sedum_index_ground(sedum_index* index, sedum_string request,
                                          const sedum_search_options* options, sedum_buffer** json);
/* JSON: its model, and how many documents and passages it has. */
SEDUM_API sedum_error* sedum_index_describe(sedum_index* index, sedum_buffer** json);
/* JSON: an array of its documents. */
SEDUM_API sedum_error* sedum_index_list(sedum_index* index, sedum_buffer** json);

/* ---- Jobs ---- */

/* The functions above block, and call back. A job does the same work on a thread of Sedum's own,
 * and tells of it by events, so it suits an event loop. docs/reference/jobs.md lists the operations
 * with their arguments and results.
 *
 * These functions are safe from any thread, and only wait if they are given a time to. */

/* Names a job, a question that a job asks, or an object that one has made, such as a model. It is
 * never zero and never used again, so one that has been released is harmless. */
typedef size_t sedum_handle;

/* Says that it is time to poll. It is called once after each poll that found nothing, on any
 * thread. It should only signal the app's own loop. */
typedef void (*sedum_wake_callback)(int64_t context, sedum_handle job);

typedef struct sedum_job_options {
  size_t size;
  sedum_wake_callback wake;
  int64_t wake_context;
  /* Progress and a reply's pieces wake the app at most this often, up to 1000. The first piece and
   * all other events wake it at once. */
  size_t batch_milliseconds;
} sedum_job_options;

/* `arguments` is a JSON object, and `data` is any bytes that the operation takes. Both are copied.
 * A failure of the operation, or of its arguments, comes as the job's last event. */
SEDUM_API sedum_error* sedum_job_start(sedum_string operation, sedum_string arguments,
                                       sedum_string data, const sedum_job_options* options,
                                       sedum_handle* job);

/* A job also has a reply's events. Its last is SEDUM_EVENT_DONE or SEDUM_EVENT_FAILED. */
enum {
  SEDUM_EVENT_FAILED = 64,  /* JSON: `kind`, `code`, `message` and the error's figures. */
  SEDUM_EVENT_STARTED = 65, /* A reply's request was accepted. */
  SEDUM_EVENT_STAGE = 66,   /* JSON: as sedum_progress. */
  SEDUM_EVENT_CONSENT = 67, /* A question. JSON: as for sedum_consent_callback. */
  /* A question: perform this request, without following redirects. JSON: `method`, `url` and
   * `headers`. The bytes are its body. */
  SEDUM_EVENT_HTTP = 68,
  SEDUM_EVENT_HTTP_MORE = 69, /* There is room again for the body of that question's response. */
  SEDUM_EVENT_HTTP_DROP = 70  /* That question's response is wanted no more. */
};

typedef struct sedum_job_event {
  sedum_event_kind kind;
  /* The question that it asks or concerns, or an object that is now the app's. Otherwise zero. */
  sedum_handle handle;
  sedum_string text;
  sedum_string bytes;
} sedum_job_event;

/* The HTTP events are kept apart, so that they can be served while nobody reads the others. */
enum { SEDUM_POLL_WORK = 1, SEDUM_POLL_HTTP = 2 };

/* Takes the next event of those kinds, or of any kind for zero. It gives NULL if there is none in
 * time. A job that is over gives its last event again and again. A reply stops computing while 256
 * of its events wait. */
SEDUM_API sedum_job_event* sedum_job_poll(sedum_handle job, uint32_t kinds,
                                          uint32_t wait_milliseconds);
SEDUM_API void sedum_job_event_release(sedum_job_event* event);

typedef int32_t sedum_answer_kind;
enum {
  SEDUM_ANSWER_NO = 0, /* These two are for consent. */
  SEDUM_ANSWER_YES = 1,
  SEDUM_ANSWER_HEAD = 2, /* JSON: `status`, and `headers` as an object. */
  SEDUM_ANSWER_BODY = 3, /* The next bytes. */
  SEDUM_ANSWER_END = 4,
  SEDUM_ANSWER_FAIL = 5 /* The reason, as text. */
};

typedef int32_t sedum_question_state;
enum {
  SEDUM_QUESTION_OPEN = 0,
  SEDUM_QUESTION_FULL = 1, /* The answer was taken, but hold the next until there is room. */
  SEDUM_QUESTION_OVER = 2
};

/* Copies an answer, and then waits for room if there is none. An empty body only does the latter.
 */
SEDUM_API sedum_question_state sedum_job_answer(sedum_handle question, sedum_answer_kind kind,
                                                sedum_string data, uint32_t wait_milliseconds);
/* A reply still ends with SEDUM_EVENT_DONE. Other work fails with SEDUM_ERROR_CANCELLED, unless it
 * was too far along. */
SEDUM_API void sedum_job_cancel(sedum_handle job);
/* An object is freed when the jobs that use it have ended. A job is cancelled, and once this
 * returns it wakes nobody, so do not hold a lock here that the wake callback takes. */
SEDUM_API void sedum_handle_release(sedum_handle handle);

#ifdef __cplusplus
}
#endif

#endif /* SEDUM_SEDUM_H_ */
