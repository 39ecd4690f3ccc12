//! Encodes bare pixels as a `data:` URL.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;

use super::Encoding;
use crate::ffi::Fallible;

/// Tried in order until the file fits. Photos fit at the first, and only noise needs the others.
const JPEG_QUALITIES: [u8; 4] = [90, 70, 40, 10];

fn write_png(pixels: &[u8], encoding: &Encoding, file: impl Write) -> Fallible<()> {
    let mut encoder = png::Encoder::new(file, encoding.width, encoding.height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer()?;
    stream.write_all(pixels)?;
    stream.finish()?;
    Ok(writer.finish()?)
}

fn to_url(media_type: &str, file: Cursor<&mut [u8]>) -> Vec<u8> {
    let file = &file.get_ref()[..file.position() as usize];
    let mut url = format!("data:{media_type};base64,");
    url.reserve_exact(file.len().div_ceil(3) * 4);
    BASE64_STANDARD.encode_string(file, &mut url);
    url.into_bytes()
}

pub fn data_url(pixels: &[u8], encoding: &Encoding) -> Fallible<Vec<u8>> {
    // An encoder fails as soon as it has filled this.
    let mut buffer = vec![0; encoding.most_file_bytes];
    let mut file = Cursor::new(buffer.as_mut_slice());
    if encoding.prefers_lossless && write_png(pixels, encoding, &mut file).is_ok() {
        return Ok(to_url("image/png", file));
    }
    for quality in JPEG_QUALITIES {
        file.set_position(0);
        let written = JpegEncoder::new_with_quality(&mut file, quality).encode(
            pixels,
            encoding.width,
            encoding.height,
            ExtendedColorType::Rgb8,
        );
        if written.is_ok() {
            return Ok(to_url("image/jpeg", file));
        }
    }
    Err("no quality makes it small enough".into())
}
