//! A file as Symphonia reads it, perhaps with a damaged part left out.

use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use symphonia::core::io::MediaSource;

use crate::audio::Source;

pub struct Cursor {
    pub source: Source,
    pub place: u64,
    /// Reading goes straight from the start of this to its end.
    pub left_out: Range<u64>,
    pub is_seekable: bool,
    /// Where the last read ended, which is somewhat past what has been parsed.
    pub reached: Arc<AtomicU64>,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.left_out.contains(&self.place) {
            self.place = self.left_out.end;
        }
        let room = self.left_out.start.checked_sub(self.place);
        let room = room.filter(|&room| room > 0).unwrap_or(u64::MAX);
        let size = room.min(out.len() as u64) as usize;
        let count = self.source.read_at(self.place, &mut out[..size])?;
        self.place += count as u64;
        self.reached.store(self.place, Ordering::Relaxed);
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let place = match to {
            io::SeekFrom::Start(place) => Some(place),
            io::SeekFrom::End(step) => self.source.size.checked_add_signed(step),
            io::SeekFrom::Current(step) => self.place.checked_add_signed(step),
        };
        self.place = place.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.place)
    }
}

impl MediaSource for Cursor {
    fn is_seekable(&self) -> bool {
        self.is_seekable
    }

    fn byte_len(&self) -> Option<u64> {
        self.is_seekable.then_some(self.source.size)
    }
}

/// The first place from `start` on where the file has these bytes.
pub fn find(source: &Source, start: u64, bytes: &[u8]) -> io::Result<Option<u64>> {
    let step = bytes.len().max(256);
    let mut block = vec![0; step + bytes.len()];
    for place in (start..source.size).step_by(step) {
        let count = source.read_at(place, &mut block)?;
        if let Some(offset) = (0..count).find(|&at| block[at..count].starts_with(bytes)) {
            return Ok(Some(place + offset as u64));
        }
    }
    Ok(None)
}
