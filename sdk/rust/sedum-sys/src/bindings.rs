// Generated from sedum.h by bindgen. Do not edit, but run: sdk/rust/check bindings
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_string {
    pub data: *const ::core::ffi::c_char,
    pub size: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_buffer {
    _unused: [u8; 0],
}
pub type sedum_error_kind = i32;
pub const SEDUM_ERROR_INVALID_ARGUMENT: sedum_error_kind = 1;
pub const SEDUM_ERROR_NOT_FOUND: sedum_error_kind = 2;
pub const SEDUM_ERROR_CORRUPT: sedum_error_kind = 3;
pub const SEDUM_ERROR_UNSUPPORTED: sedum_error_kind = 4;
pub const SEDUM_ERROR_IO: sedum_error_kind = 5;
pub const SEDUM_ERROR_NETWORK: sedum_error_kind = 6;
pub const SEDUM_ERROR_OUT_OF_MEMORY: sedum_error_kind = 7;
pub const SEDUM_ERROR_CONTEXT_FULL: sedum_error_kind = 8;
pub const SEDUM_ERROR_CANCELLED: sedum_error_kind = 9;
pub const SEDUM_ERROR_BUSY: sedum_error_kind = 10;
pub const SEDUM_ERROR_INTERNAL: sedum_error_kind = 11;
pub const SEDUM_ERROR_INVALID_ANSWER: sedum_error_kind = 12;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_error {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_reservation {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_progress {
    pub size: usize,
    pub stage: sedum_string,
    pub item: sedum_string,
    pub done: u64,
    pub total: u64,
}
pub type sedum_progress_callback = ::core::option::Option<
    unsafe extern "C" fn(context: *mut ::core::ffi::c_void, progress: *const sedum_progress) -> i32,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_convert_options {
    pub size: usize,
    pub quant: sedum_string,
    pub progress: sedum_progress_callback,
    pub progress_context: *mut ::core::ffi::c_void,
    pub threads: usize,
    pub bits: f64,
    pub cache: sedum_string,
    pub lora: sedum_string,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_http_header {
    pub name: sedum_string,
    pub value: sedum_string,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_http_request {
    pub size: usize,
    pub method: sedum_string,
    pub url: sedum_string,
    pub headers: *const sedum_http_header,
    pub header_count: usize,
    pub body: sedum_string,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_http_response {
    _unused: [u8; 0],
}
pub type sedum_transport = ::core::option::Option<
    unsafe extern "C" fn(
        context: *mut ::core::ffi::c_void,
        request: *const sedum_http_request,
        response: *mut sedum_http_response,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_store {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_store_options {
    pub size: usize,
    pub folder: sedum_string,
    pub endpoint: sedum_string,
    pub token: sedum_string,
    pub transport: sedum_transport,
    pub transport_context: *mut ::core::ffi::c_void,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_model {
    _unused: [u8; 0],
}
pub type sedum_token = i32;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_model_options {
    pub size: usize,
    pub backend: sedum_string,
    pub threads: usize,
    pub cache_folder: sedum_string,
}
pub const SEDUM_TOKENIZE_ADD_SPECIAL: u32 = 1;
pub const SEDUM_TOKENIZE_PLAIN: u32 = 2;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_session {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_session_options {
    pub size: usize,
    pub context: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_reply {
    _unused: [u8; 0],
}
pub type sedum_event_kind = i32;
pub const SEDUM_EVENT_DONE: sedum_event_kind = 0;
pub const SEDUM_EVENT_TEXT: sedum_event_kind = 1;
pub const SEDUM_EVENT_REASONING: sedum_event_kind = 2;
pub const SEDUM_EVENT_LOGPROBS: sedum_event_kind = 3;
pub const SEDUM_EVENT_TOOL_CALL: sedum_event_kind = 4;
pub const SEDUM_EVENT_RESTART: sedum_event_kind = 5;
pub const SEDUM_EVENT_SEGMENT: sedum_event_kind = 6;
pub const SEDUM_EVENT_PARTIAL: sedum_event_kind = 7;
pub const SEDUM_EVENT_PROGRESS: sedum_event_kind = 8;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_router {
    _unused: [u8; 0],
}
pub type sedum_consent_callback = ::core::option::Option<
    unsafe extern "C" fn(context: *mut ::core::ffi::c_void, question: sedum_string) -> i32,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_router_options {
    pub size: usize,
    pub url: sedum_string,
    pub model: sedum_string,
    pub api_key: sedum_string,
    pub transport: sedum_transport,
    pub consent: sedum_consent_callback,
    pub context: *mut ::core::ffi::c_void,
    pub dispose: ::core::option::Option<unsafe extern "C" fn(context: *mut ::core::ffi::c_void)>,
    pub folder: sedum_string,
    pub budget_tokens: u64,
    pub timeout_seconds: f64,
    pub deadline_seconds: f64,
    pub flags: u32,
    pub speech_model: sedum_string,
}
pub const SEDUM_ROUTER_NO_REDACTION: u32 = 1;
pub const SEDUM_ROUTER_HAS_BUDGET: u32 = 2;
pub const SEDUM_ROUTER_NO_CLOUD: u32 = 4;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_prepare_options {
    pub size: usize,
    pub calibration: sedum_string,
    pub progress: sedum_progress_callback,
    pub progress_context: *mut ::core::ffi::c_void,
    pub flags: u32,
}
pub const SEDUM_PREPARE_NO_BACKGROUND: u32 = 1;
pub type sedum_calibration_goal = i32;
pub const SEDUM_GOAL_EVEN_ODDS: sedum_calibration_goal = 0;
pub const SEDUM_GOAL_CLOUD_SHARE: sedum_calibration_goal = 1;
pub const SEDUM_GOAL_ERROR_RATE: sedum_calibration_goal = 2;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_calibrate_options {
    pub size: usize,
    pub path: sedum_string,
    pub folder: sedum_string,
    pub goal: sedum_calibration_goal,
    pub target: f64,
    pub max_tokens: usize,
    pub progress: sedum_progress_callback,
    pub progress_context: *mut ::core::ffi::c_void,
    pub flags: u32,
}
pub const SEDUM_CALIBRATE_BUILT_IN: u32 = 1;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_recording {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_speech_options {
    pub size: usize,
    pub request: sedum_string,
    pub router: *mut sedum_router,
    pub sample_rate: usize,
    pub channels: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_listener {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_image {
    _unused: [u8; 0],
}
pub type sedum_pixel_format = i32;
pub const SEDUM_PIXELS_RGB: sedum_pixel_format = 0;
pub const SEDUM_PIXELS_RGBA: sedum_pixel_format = 1;
pub const SEDUM_PIXELS_BGRA: sedum_pixel_format = 2;
pub const SEDUM_PIXELS_GREY: sedum_pixel_format = 3;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_pixels {
    pub size: usize,
    pub format: sedum_pixel_format,
    pub data: *const ::core::ffi::c_void,
    pub width: usize,
    pub height: usize,
    pub stride: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_embed_options {
    pub size: usize,
    pub prompt_name: sedum_string,
    pub prompt: sedum_string,
    pub dimensions: usize,
    pub flags: u32,
    pub progress: sedum_progress_callback,
    pub progress_context: *mut ::core::ffi::c_void,
}
pub const SEDUM_EMBED_TRUNCATE: u32 = 1;
pub const SEDUM_EMBED_NORMALIZE: u32 = 2;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_index {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_index_options {
    pub size: usize,
    pub flags: u32,
    pub model: *const sedum_model,
    pub model_name: sedum_string,
}
pub const SEDUM_INDEX_CREATE: u32 = 1;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_add_options {
    pub size: usize,
    pub format: sedum_string,
    pub progress: sedum_progress_callback,
    pub progress_context: *mut ::core::ffi::c_void,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_search_options {
    pub size: usize,
    pub flags: u32,
    pub limit: usize,
    pub mode: sedum_string,
}
pub const SEDUM_SEARCH_MAY_SHARE: u32 = 1;
pub type sedum_handle = usize;
pub type sedum_wake_callback =
    ::core::option::Option<unsafe extern "C" fn(context: i64, job: sedum_handle)>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_job_options {
    pub size: usize,
    pub wake: sedum_wake_callback,
    pub wake_context: i64,
    pub batch_milliseconds: usize,
}
pub const SEDUM_EVENT_FAILED: sedum_event_kind = 64;
pub const SEDUM_EVENT_STARTED: sedum_event_kind = 65;
pub const SEDUM_EVENT_STAGE: sedum_event_kind = 66;
pub const SEDUM_EVENT_CONSENT: sedum_event_kind = 67;
pub const SEDUM_EVENT_HTTP: sedum_event_kind = 68;
pub const SEDUM_EVENT_HTTP_MORE: sedum_event_kind = 69;
pub const SEDUM_EVENT_HTTP_DROP: sedum_event_kind = 70;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sedum_job_event {
    pub kind: sedum_event_kind,
    pub handle: sedum_handle,
    pub text: sedum_string,
    pub bytes: sedum_string,
}
pub const SEDUM_POLL_WORK: u32 = 1;
pub const SEDUM_POLL_HTTP: u32 = 2;
pub type sedum_answer_kind = i32;
pub const SEDUM_ANSWER_NO: sedum_answer_kind = 0;
pub const SEDUM_ANSWER_YES: sedum_answer_kind = 1;
pub const SEDUM_ANSWER_HEAD: sedum_answer_kind = 2;
pub const SEDUM_ANSWER_BODY: sedum_answer_kind = 3;
pub const SEDUM_ANSWER_END: sedum_answer_kind = 4;
pub const SEDUM_ANSWER_FAIL: sedum_answer_kind = 5;
pub type sedum_question_state = i32;
pub const SEDUM_QUESTION_OPEN: sedum_question_state = 0;
pub const SEDUM_QUESTION_FULL: sedum_question_state = 1;
pub const SEDUM_QUESTION_OVER: sedum_question_state = 2;
unsafe extern "C" {
    pub fn sedum_version() -> sedum_string;
    pub fn sedum_buffer_data(buffer: *const sedum_buffer) -> *const ::core::ffi::c_void;
    pub fn sedum_buffer_size(buffer: *const sedum_buffer) -> usize;
    pub fn sedum_buffer_release(buffer: *mut sedum_buffer);
    pub fn sedum_error_get_kind(error: *const sedum_error) -> sedum_error_kind;
    pub fn sedum_error_get_message(error: *const sedum_error) -> sedum_string;
    pub fn sedum_error_get_needed_ceiling(error: *const sedum_error) -> u64;
    pub fn sedum_error_get_prompt_tokens(error: *const sedum_error) -> usize;
    pub fn sedum_error_release(error: *mut sedum_error);
    pub fn sedum_device_describe(json: *mut *mut sedum_buffer) -> *mut sedum_error;
    pub fn sedum_device_describe_system(json: *mut *mut sedum_buffer) -> *mut sedum_error;
    pub fn sedum_device_self_test(
        name: sedum_string,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_device_measure(threads: usize, json: *mut *mut sedum_buffer) -> *mut sedum_error;
    pub fn sedum_catalogue_describe(json: *mut *mut sedum_buffer) -> *mut sedum_error;
    pub fn sedum_memory_set_ceiling(bytes: u64) -> *mut sedum_error;
    pub fn sedum_memory_trim();
    pub fn sedum_memory_reserve(
        bytes: usize,
        reservation: *mut *mut sedum_reservation,
    ) -> *mut sedum_error;
    pub fn sedum_reservation_resize(
        reservation: *mut sedum_reservation,
        bytes: usize,
    ) -> *mut sedum_error;
    pub fn sedum_reservation_release(reservation: *mut sedum_reservation);
    pub fn sedum_convert(
        source: sedum_string,
        destination: sedum_string,
        options: *const sedum_convert_options,
    ) -> *mut sedum_error;
    pub fn sedum_http_response_start(
        response: *mut sedum_http_response,
        status: i32,
        headers: *const sedum_http_header,
        header_count: usize,
    ) -> i32;
    pub fn sedum_http_response_write(
        response: *mut sedum_http_response,
        data: *const ::core::ffi::c_void,
        size: usize,
    ) -> i32;
    pub fn sedum_http_response_fail(response: *mut sedum_http_response, reason: sedum_string);
    pub fn sedum_store_open(
        options: *const sedum_store_options,
        store: *mut *mut sedum_store,
    ) -> *mut sedum_error;
    pub fn sedum_store_release(store: *mut sedum_store);
    pub fn sedum_store_pull(
        store: *mut sedum_store,
        name: sedum_string,
        options: *const sedum_convert_options,
        path: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_store_list(
        store: *mut sedum_store,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_store_remove(
        store: *mut sedum_store,
        name: sedum_string,
        quant: sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_model_open(
        path: sedum_string,
        options: *const sedum_model_options,
        model: *mut *mut sedum_model,
    ) -> *mut sedum_error;
    pub fn sedum_model_open_range(
        descriptor: i32,
        offset: u64,
        length: u64,
        options: *const sedum_model_options,
        model: *mut *mut sedum_model,
    ) -> *mut sedum_error;
    pub fn sedum_model_release(model: *mut sedum_model);
    pub fn sedum_model_add_adapter(
        model: *mut sedum_model,
        name: sedum_string,
        folder: sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_model_remove_adapter(
        model: *mut sedum_model,
        name: sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_model_set_draft(
        model: *mut sedum_model,
        draft: *const sedum_model,
    ) -> *mut sedum_error;
    pub fn sedum_model_pause(model: *mut sedum_model);
    pub fn sedum_model_resume(model: *mut sedum_model);
    pub fn sedum_model_set_threads(model: *mut sedum_model, threads: usize);
    pub fn sedum_model_describe(
        model: *const sedum_model,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_model_verify(model: *const sedum_model) -> *mut sedum_error;
    pub fn sedum_model_measure_limits(
        model: *const sedum_model,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_model_vocabulary_size(model: *const sedum_model) -> usize;
    pub fn sedum_model_tokenize(
        model: *const sedum_model,
        text: sedum_string,
        flags: u32,
        tokens: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_model_detokenize(
        model: *const sedum_model,
        tokens: *const sedum_token,
        count: usize,
        text: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_model_render(
        model: *const sedum_model,
        request: sedum_string,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_session_create(
        model: *const sedum_model,
        options: *const sedum_session_options,
        session: *mut *mut sedum_session,
    ) -> *mut sedum_error;
    pub fn sedum_session_release(session: *mut sedum_session);
    pub fn sedum_session_feed(
        session: *mut sedum_session,
        tokens: *const sedum_token,
        count: usize,
        logits: *mut f32,
        logit_rows: usize,
    ) -> *mut sedum_error;
    pub fn sedum_session_truncate(session: *mut sedum_session, length: usize) -> *mut sedum_error;
    pub fn sedum_session_set_adapter(
        session: *mut sedum_session,
        name: sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_session_length(session: *const sedum_session) -> usize;
    pub fn sedum_session_context(session: *const sedum_session) -> usize;
    pub fn sedum_session_save(
        session: *mut sedum_session,
        path: sedum_string,
        notes: sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_session_restore(
        session: *mut sedum_session,
        path: sedum_string,
        notes: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_session_read_notes(
        path: sedum_string,
        notes: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_session_generate(
        session: *mut sedum_session,
        request: sedum_string,
        reply: *mut *mut sedum_reply,
    ) -> *mut sedum_error;
    pub fn sedum_reply_next(
        reply: *mut sedum_reply,
        kind: *mut sedum_event_kind,
        data: *mut sedum_string,
    ) -> *mut sedum_error;
    pub fn sedum_reply_describe(
        reply: *const sedum_reply,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_reply_cancel(reply: *mut sedum_reply);
    pub fn sedum_reply_retain(reply: *mut sedum_reply);
    pub fn sedum_reply_release(reply: *mut sedum_reply);
    pub fn sedum_router_create(
        options: *const sedum_router_options,
        router: *mut *mut sedum_router,
    ) -> *mut sedum_error;
    pub fn sedum_router_release(router: *mut sedum_router);
    pub fn sedum_router_prepare(
        router: *mut sedum_router,
        model: *const sedum_model,
        options: *const sedum_prepare_options,
    ) -> *mut sedum_error;
    pub fn sedum_router_generate(
        router: *mut sedum_router,
        session: *mut sedum_session,
        request: sedum_string,
        reply: *mut *mut sedum_reply,
    ) -> *mut sedum_error;
    pub fn sedum_router_report(
        router: *mut sedum_router,
        id: sedum_string,
        is_right: i32,
    ) -> *mut sedum_error;
    pub fn sedum_router_refit(
        router: *mut sedum_router,
        model: *const sedum_model,
        options: *const sedum_prepare_options,
        result: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_router_set_online(router: *mut sedum_router, online: i32);
    pub fn sedum_router_describe(
        router: *const sedum_router,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_model_calibrate(
        model: *const sedum_model,
        examples: sedum_string,
        options: *const sedum_calibrate_options,
        report: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_recording_open(
        path: sedum_string,
        recording: *mut *mut sedum_recording,
    ) -> *mut sedum_error;
    pub fn sedum_recording_open_range(
        descriptor: i32,
        offset: u64,
        length: u64,
        recording: *mut *mut sedum_recording,
    ) -> *mut sedum_error;
    pub fn sedum_recording_open_bytes(
        data: *const ::core::ffi::c_void,
        size: usize,
        recording: *mut *mut sedum_recording,
    ) -> *mut sedum_error;
    pub fn sedum_recording_release(recording: *mut sedum_recording);
    pub fn sedum_model_transcribe(
        model: *const sedum_model,
        recording: *const sedum_recording,
        options: *const sedum_speech_options,
        reply: *mut *mut sedum_reply,
    ) -> *mut sedum_error;
    pub fn sedum_model_listen(
        model: *const sedum_model,
        options: *const sedum_speech_options,
        listener: *mut *mut sedum_listener,
        reply: *mut *mut sedum_reply,
    ) -> *mut sedum_error;
    pub fn sedum_listener_push(
        listener: *mut sedum_listener,
        samples: *const f32,
        count: usize,
    ) -> *mut sedum_error;
    pub fn sedum_listener_release(listener: *mut sedum_listener);
    pub fn sedum_image_open(path: sedum_string, image: *mut *mut sedum_image) -> *mut sedum_error;
    pub fn sedum_image_open_bytes(
        data: *const ::core::ffi::c_void,
        size: usize,
        image: *mut *mut sedum_image,
    ) -> *mut sedum_error;
    pub fn sedum_image_create(
        pixels: *const sedum_pixels,
        image: *mut *mut sedum_image,
    ) -> *mut sedum_error;
    pub fn sedum_image_url(image: *const sedum_image) -> sedum_string;
    pub fn sedum_image_release(image: *mut sedum_image);
    pub fn sedum_model_embed(
        model: *const sedum_model,
        texts: *const sedum_string,
        count: usize,
        options: *const sedum_embed_options,
        vectors: *mut *mut sedum_buffer,
        usage: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_open(
        folder: sedum_string,
        options: *const sedum_index_options,
        index: *mut *mut sedum_index,
    ) -> *mut sedum_error;
    pub fn sedum_index_release(index: *mut sedum_index);
    pub fn sedum_index_add_text(
        index: *mut sedum_index,
        source: sedum_string,
        text: sedum_string,
        options: *const sedum_add_options,
        report: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_add_path(
        index: *mut sedum_index,
        path: sedum_string,
        options: *const sedum_add_options,
        report: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_remove(
        index: *mut sedum_index,
        source: sedum_string,
        report: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_search(
        index: *mut sedum_index,
        query: sedum_string,
        options: *const sedum_search_options,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_ground(
        index: *mut sedum_index,
        request: sedum_string,
        options: *const sedum_search_options,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_describe(
        index: *mut sedum_index,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_index_list(
        index: *mut sedum_index,
        json: *mut *mut sedum_buffer,
    ) -> *mut sedum_error;
    pub fn sedum_job_start(
        operation: sedum_string,
        arguments: sedum_string,
        data: sedum_string,
        options: *const sedum_job_options,
        job: *mut sedum_handle,
    ) -> *mut sedum_error;
    pub fn sedum_job_poll(
        job: sedum_handle,
        kinds: u32,
        wait_milliseconds: u32,
    ) -> *mut sedum_job_event;
    pub fn sedum_job_event_release(event: *mut sedum_job_event);
    pub fn sedum_job_answer(
        question: sedum_handle,
        kind: sedum_answer_kind,
        data: sedum_string,
        wait_milliseconds: u32,
    ) -> sedum_question_state;
    pub fn sedum_job_cancel(job: sedum_handle);
    pub fn sedum_handle_release(handle: sedum_handle);
}
