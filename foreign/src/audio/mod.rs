//! The C functions for decoding audio files and resampling.

#[cfg_attr(not(feature = "audio"), path = "stub.rs")]
mod codecs;

use std::ffi::c_void;
use std::io;

use self::codecs::{Decoder, Resampler};
use crate::ffi::{Out, free_handle, return_bytes, return_handle, slice};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Source {
    read: unsafe extern "C" fn(*const c_void, u64, *mut u8, usize) -> isize,
    context: *const c_void,
    pub size: u64,
}

// The header asks for a callback that any thread may call.
unsafe impl Send for Source {}
unsafe impl Sync for Source {}

impl Source {
    #[cfg_attr(not(feature = "audio"), allow(dead_code))]
    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        let count = unsafe { (self.read)(self.context, offset, out.as_mut_ptr(), out.len()) };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }
}

#[repr(C)]
pub struct Packet {
    pub rate: u32,
    pub channels: u32,
    pub silent_seconds: f64,
    pub stated_seconds: f64,
    pub is_damaged: bool,
    pub has_ended: bool,
}

fn bytes_of(samples: Vec<f32>) -> Vec<u8> {
    samples.into_iter().flat_map(f32::to_ne_bytes).collect()
}

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_decoder_new(source: Source, out: &mut Out) -> *mut Decoder {
    return_handle(out, || Decoder::open(source))
}

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_decoder_next(
    decoder: &mut Decoder,
    packet: &mut Packet,
    out: &mut Out,
) -> bool {
    return_bytes(out, || decoder.next(packet).map(bytes_of))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_decoder_free(decoder: *mut Decoder) {
    unsafe { free_handle(decoder) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_compressed_size(data: *const u8, size: usize) -> usize {
    codecs::compressed_size(unsafe { slice(data, size) })
}

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_resampler_new(from: u32, to: u32, out: &mut Out) -> *mut Resampler {
    return_handle(out, || Resampler::new(from, to))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_resampler_push(
    resampler: &mut Resampler,
    samples: *const f32,
    count: usize,
    out: &mut Out,
) -> bool {
    let samples = unsafe { std::slice::from_raw_parts(samples, count) };
    return_bytes(out, || resampler.push(samples).map(bytes_of))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_resampler_free(resampler: *mut Resampler) {
    unsafe { free_handle(resampler) }
}
