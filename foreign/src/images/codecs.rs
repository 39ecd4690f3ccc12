//! Decodes images a row at a time. JPEG and PNG go straight to the decoders that `image` wraps,
//! because its wrappers need room for every pixel at once, and fill in a JPEG that is cut short.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use image::codecs::gif::GifDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat, Limits};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

use super::Header;
use crate::ffi::Fallible;
use crate::heap;

pub use super::data_url::data_url;

/// The memory for a decoder's tables and small buffers.
const FIXED_BYTES: u64 = 1 << 20;

const ENDS_EARLY: &str = "it ends before its last row";

type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// A file that stops giving bytes once its reader has allocated more than was reserved for it. A
/// header does not show how many Huffman tables a lossless WebP file will ask for.
struct Metered<'a> {
    file: Cursor<&'a [u8]>,
    max_heap_bytes: isize,
}

impl Read for Metered<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if heap::thread_bytes() > self.max_heap_bytes {
            return Err(io::Error::other(
                "it needs more memory than its size explains",
            ));
        }
        self.file.read(out)
    }
}

impl Seek for Metered<'_> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.file.seek(place)
    }
}

fn metered(file: &[u8], bytes: u64) -> impl BufRead + Seek {
    let bytes = isize::try_from(bytes).unwrap_or(isize::MAX);
    let file = Metered {
        file: Cursor::new(file),
        max_heap_bytes: heap::thread_bytes().saturating_add(bytes),
    };
    BufReader::with_capacity(1024, file)
}

fn open_jpeg(file: &[u8]) -> Fallible<JpegDecoder<ZCursor<&[u8]>>> {
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    // Cameras leave stray bytes among the headers, which do no harm. Damage to the pixels does.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(file), options.set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true));
    Ok(decoder)
}

/// A file of several scans could give rows too, but the decoder then keeps a second copy of its
/// coefficients, which takes more time and memory than the pixels do.
fn gives_rows(decoder: &JpegDecoder<ZCursor<&[u8]>>) -> bool {
    decoder.buffers_all_coefficients() == Some(false)
        && decoder.info().is_some_and(|info| !info.sof.is_lossless())
}

fn open_png(file: &[u8]) -> Fallible<png::Reader<Cursor<&[u8]>>> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    // Text and ICC chunks are compressed, so they could be of any size, and neither is used.
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.set_transformations(png::Transformations::EXPAND);
    Ok(decoder.read_info()?)
}

fn open_other(file: &[u8], bytes: u64) -> Fallible<Box<dyn ImageDecoder + '_>> {
    if image::guess_format(file)? == ImageFormat::Gif {
        return Ok(Box::new(GifDecoder::new(metered(file, bytes))?));
    }
    Ok(Box::new(WebPDecoder::new(metered(file, bytes))?))
}

fn orientation(exif: Option<&[u8]>) -> u8 {
    exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif))
        .and_then(Orientation::from_exif_chunk)
        .map_or(1, Orientation::to_exif)
}

/// What a decoder has kept of the headers since `start`. Its buffers double as they grow.
fn metadata_bytes(start: isize) -> u64 {
    2 * (heap::thread_bytes() - start).max(0) as u64
}

fn jpeg_header(file: &[u8]) -> Fallible<Header> {
    let start = heap::thread_bytes();
    let mut decoder = open_jpeg(file)?;
    let info = decoder.info().ok_or("it has no frame")?;
    let (width, height) = (u64::from(info.width), u64::from(info.height));
    // A stripe is up to 36 rows of four components, which are held in several 16-bit forms.
    let mut bytes = FIXED_BYTES + metadata_bytes(start) + width * 1024;
    if info.sof.is_lossless() {
        bytes += width * height * (3 + 4 * u64::from(info.components));
    } else if !gives_rows(&decoder) {
        bytes += width * height * 3;
        // Until the last scan, a block of 8x8 is kept as 16-bit coefficients and a 64-bit mask.
        let planes = decoder.raw_output().layout().ok_or("it has no planes")?;
        for plane in &planes[..info.components.into()] {
            bytes += (plane.stride as u64 / 8 + 3) * (plane.allocated_height as u64 / 8 + 3) * 136;
        }
    }
    Ok(Header {
        width: info.width.into(),
        height: info.height.into(),
        channels: 3,
        sample_bytes: 1,
        orientation: orientation(decoder.exif().map(Vec::as_slice)),
        decoding_bytes: bytes,
    })
}

fn png_header(file: &[u8]) -> Fallible<Header> {
    // The decoder unfilters rows in a buffer that holds several.
    const BUFFERED_ROWS: u64 = 16;
    let start = heap::thread_bytes();
    let reader = open_png(file)?;
    let info = reader.info();
    let (colour, depth) = reader.output_color_type();
    let row_bytes = reader
        .output_line_size(info.width)
        .ok_or("it is too wide")? as u64;
    let rows = BUFFERED_ROWS
        + if info.interlaced {
            info.height.into()
        } else {
            0
        };
    Ok(Header {
        width: info.width,
        height: info.height,
        channels: colour.samples() as u8,
        sample_bytes: depth as u8 / 8,
        orientation: orientation(info.exif_metadata.as_deref()),
        decoding_bytes: (FIXED_BYTES + metadata_bytes(start))
            .saturating_add(row_bytes.saturating_mul(rows)),
    })
}

/// What the decoders of GIF and WebP hold for each pixel, with their result.
fn bytes_per_pixel(file: &[u8]) -> u64 {
    const IS_ANIMATED: u8 = 2;
    match file.get(12..21) {
        // The screen and a frame in RGBA, and the frame's indices.
        _ if file.starts_with(b"GIF") => 9,
        // RGB, and YUV 4:2:0.
        Some([b'V', b'P', b'8', b' ', ..]) => 5,
        // RGB and RGBA, and the transforms' small images.
        Some([b'V', b'P', b'8', b'L', ..]) => 8,
        // RGBA and YUV, and alpha, which is decoded as RGBA and then copied.
        Some([.., flags]) if flags & IS_ANIMATED == 0 => 12,
        // All of the above, and an animation's canvas and frame.
        _ => 20,
    }
}

fn other_header(file: &[u8]) -> Fallible<Header> {
    // Enough for the two thousand groups of Huffman tables that libwebp may write.
    const TABLE_BYTES_PER_FILE_BYTE: u64 = 256;
    const MAX_TABLE_BYTES: u64 = 32 << 20;
    let mut decoder = open_other(file, u64::MAX)?;
    let (width, height) = decoder.dimensions();
    let colour = decoder.color_type();
    let size = file.len() as u64;
    // WebP is decoded in whole blocks of 16x16.
    let pixels = (u64::from(width) + 16) * (u64::from(height) + 16);
    let tables = (size * TABLE_BYTES_PER_FILE_BYTE).min(4 * pixels);
    Ok(Header {
        width,
        height,
        channels: colour.channel_count(),
        sample_bytes: 1,
        orientation: orientation(decoder.exif_metadata()?.as_deref()),
        decoding_bytes: 2 * (FIXED_BYTES + size)
            + pixels * bytes_per_pixel(file)
            + tables.min(MAX_TABLE_BYTES),
    })
}

pub fn read_header(file: &[u8]) -> Fallible<Header> {
    match image::guess_format(file)? {
        ImageFormat::Jpeg => jpeg_header(file),
        ImageFormat::Png => png_header(file),
        _ => other_header(file),
    }
}

fn decode_jpeg(file: &[u8], row_bytes: usize, height: usize, sink: Sink) -> Fallible<()> {
    // The decoder writes a stripe of up to this many rows in place.
    const STRIPE_ROWS: usize = 36;
    let mut decoder = open_jpeg(file)?;
    if !gives_rows(&decoder) {
        decoder.decode()?.chunks(row_bytes).for_each(sink);
        return Ok(());
    }
    let mut session = decoder.scanline_output();
    let mut stripe = vec![0; STRIPE_ROWS * row_bytes];
    while session.output_scanline() < height {
        let ScanlineReadStatus::RowsProcessed { rows: rows @ 1.. } =
            session.read_scanlines(&mut stripe, row_bytes)?
        else {
            return Err(ENDS_EARLY.into());
        };
        stripe.chunks(row_bytes).take(rows).for_each(&mut *sink);
    }
    Ok(())
}

fn decode_png(file: &[u8], row_bytes: usize, height: usize, sink: Sink) -> Fallible<()> {
    let mut reader = open_png(file)?;
    let has_wide_samples = reader.output_color_type().1 == png::BitDepth::Sixteen;
    let mut give = |row: &mut [u8]| {
        if has_wide_samples {
            for sample in row.as_chunks_mut().0 {
                *sample = u16::from_be_bytes(*sample).to_ne_bytes();
            }
        }
        sink(row);
    };
    if reader.info().interlaced {
        let mut pixels = vec![0; row_bytes * height];
        reader.next_frame(&mut pixels)?;
        pixels.chunks_mut(row_bytes).for_each(give);
        return Ok(());
    }
    let mut row = vec![0; row_bytes];
    for _ in 0..height {
        reader.read_row(&mut row)?.ok_or(ENDS_EARLY)?;
        give(&mut row);
    }
    // This reads the last checksum.
    reader.read_row(&mut row)?;
    Ok(())
}

/// Gives `sink` each row as it is stored, the top one first.
pub fn decode(file: &[u8], header: &Header, sink: Sink) -> Fallible<()> {
    let height = header.height as usize;
    let row_bytes = header.width as usize * usize::from(header.channels * header.sample_bytes);
    let sink = &mut |row: &[u8]| {
        assert_eq!(row.len(), row_bytes);
        sink(row);
    };
    match image::guess_format(file)? {
        ImageFormat::Jpeg => decode_jpeg(file, row_bytes, height, sink),
        ImageFormat::Png => decode_png(file, row_bytes, height, sink),
        _ => {
            let mut decoder = open_other(file, header.decoding_bytes)?;
            let mut pixels = vec![0; row_bytes * height];
            // A GIF's frame may claim to be far larger than its screen.
            let mut limits = Limits::default();
            limits.max_alloc = Some(FIXED_BYTES + pixels.len() as u64);
            decoder.set_limits(limits)?;
            decoder.read_image_boxed(&mut pixels)?;
            pixels.chunks(row_bytes).for_each(sink);
            Ok(())
        }
    }
}
