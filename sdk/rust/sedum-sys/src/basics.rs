//! Text, buffers, errors, progress, the device and its memory.

use core::ffi::{c_char, c_void};

opaque!(sedum_buffer, sedum_error, sedum_reservation);

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct sedum_string {
    pub data: *const c_char,
    pub size: usize,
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
#[derive(Clone, Copy, Debug)]
pub struct sedum_progress {
    pub size: usize,
    pub stage: sedum_string,
    pub item: sedum_string,
    pub done: u64,
    pub total: u64,
}

pub type sedum_progress_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, progress: *const sedum_progress) -> i32>;

unsafe extern "C" {
    pub fn sedum_version() -> sedum_string;

    pub fn sedum_buffer_data(buffer: *const sedum_buffer) -> *const c_void;
    pub fn sedum_buffer_size(buffer: *const sedum_buffer) -> usize;
    pub fn sedum_buffer_release(buffer: *mut sedum_buffer);

    pub fn sedum_error_get_kind(error: *const sedum_error) -> sedum_error_kind;
    pub fn sedum_error_get_message(error: *const sedum_error) -> sedum_string;
    pub fn sedum_error_get_needed_ceiling(error: *const sedum_error) -> u64;
    pub fn sedum_error_get_prompt_tokens(error: *const sedum_error) -> usize;
    pub fn sedum_error_release(error: *mut sedum_error);

    pub fn sedum_device_describe(json: *mut *mut sedum_buffer) -> *mut sedum_error;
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
}
