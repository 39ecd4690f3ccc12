//! Damage near the end of an Ogg file, which the reader passes over with no jump in its clock.

use std::io;

use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use crate::audio::Source;

const PAGE: &[u8] = b"OggS\0";
const HEADER_BYTES: usize = 27;
const CHECKSUM: std::ops::Range<usize> = 22..26;
const LONGEST_PAGE: u64 = 65_307;
const FLAGS: usize = 5;
const ENDS_STREAM: u8 = 4;

/// None if it is cut short.
fn first_page(bytes: &[u8]) -> Option<&[u8]> {
    let count = usize::from(*bytes.get(HEADER_BYTES - 1)?);
    let lengths = bytes.get(HEADER_BYTES..HEADER_BYTES + count)?;
    let body: usize = lengths.iter().map(|&length| usize::from(length)).sum();
    bytes.get(..HEADER_BYTES + count + body)
}

fn is_sound(page: &[u8]) -> bool {
    let mut crc = Crc32::new(0);
    for part in [&page[..CHECKSUM.start], &[0; 4], &page[CHECKSUM.end..]] {
        crc.process_buf_bytes(part);
    }
    page[CHECKSUM] == crc.crc().to_le_bytes()
}

/// A last page that is merely cut short does not count, since that is told apart.
pub fn has_damaged_end(source: &Source) -> io::Result<bool> {
    let start = source.size.saturating_sub(3 * LONGEST_PAGE);
    let mut tail = vec![0; (source.size - start) as usize];
    source.read_at(start, &mut tail)?;
    let mut starts = (0..tail.len()).map(|place| &tail[place..]);
    let found =
        starts.find(|rest| rest.starts_with(PAGE) && first_page(rest).is_some_and(is_sound));
    let Some(mut rest) = found else {
        return Ok(true);
    };
    let mut has_ended = false;
    while rest.starts_with(PAGE) {
        let Some(page) = first_page(rest) else {
            return Ok(false);
        };
        if !is_sound(page) {
            return Ok(true);
        }
        has_ended = page[FLAGS] & ENDS_STREAM != 0;
        rest = &rest[page.len()..];
    }
    // Some programs append a tag.
    Ok(!rest.is_empty() && !has_ended)
}
