//! The C functions for decoding image files and encoding pixels.

#[cfg_attr(not(feature = "images"), path = "stub.rs")]
mod codecs;
#[cfg(feature = "images")]
mod data_url;

use std::ffi::c_void;

use crate::ffi::{Out, return_bytes, slice};

#[repr(C)]
pub struct Header {
    pub width: u32,
    pub height: u32,
    pub channels: u8,
    pub sample_bytes: u8,
    pub orientation: u8,
    pub decoding_bytes: u64,
}

#[repr(C)]
pub struct Encoding {
    pub width: u32,
    pub height: u32,
    pub most_file_bytes: usize,
    pub prefers_lossless: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_image_header(
    file: *const u8,
    size: usize,
    header: &mut Header,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        *header = codecs::read_header(unsafe { slice(file, size) })?;
        Ok(Vec::new())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_image_decode(
    file: *const u8,
    size: usize,
    header: &Header,
    take_row: unsafe extern "C" fn(*mut c_void, *const u8),
    context: *mut c_void,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        let sink = &mut |row: &[u8]| unsafe { take_row(context, row.as_ptr()) };
        codecs::decode(unsafe { slice(file, size) }, header, sink)?;
        Ok(Vec::new())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_image_url(
    pixels: *const u8,
    size: usize,
    encoding: &Encoding,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        codecs::data_url(unsafe { slice(pixels, size) }, encoding)
    })
}
