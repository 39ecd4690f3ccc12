//! Finds the holes in an MP3 file, or in bare AAC.

use std::io;

use symphonia::core::packet::Packet as Coded;

use super::cursor::find;
use crate::audio::Source;

/// Their frames carry no times, and the reader passes over damage without a word. So each frame is
/// looked up in the file, and what lies between two is taken to have had the same bit rate.
pub struct Places {
    source: Source,
    end: u64,
    bytes: u64,
    frames: u64,
}

impl Places {
    /// Fewer packets than this may be an encoder's header or padding.
    const MIN_GAP_PACKETS: u64 = 4;
    const TAGS: [&[u8]; 4] = [b"ID3", b"TAG", b"APETAGEX", b"LYRICS"];

    pub fn new(source: Source) -> Self {
        Places {
            source,
            end: 0,
            bytes: 0,
            frames: 0,
        }
    }

    /// The frames of sound that are missing before this packet.
    pub fn gap_before(&mut self, packet: &Coded) -> io::Result<u64> {
        let length = packet.data.len() as u64;
        let Some(place) = find(&self.source, self.end, &packet.data)? else {
            // Give up, or every later packet would be sought through the whole file too.
            self.end = self.source.size;
            return Ok(0);
        };
        let from = std::mem::replace(&mut self.end, place + length);
        let is_first = self.bytes == 0;
        self.bytes += length;
        self.frames += packet.block_dur().get();
        let missing = ((place - from) as f64 * self.frames as f64 / self.bytes as f64) as u64;
        if is_first || missing < Self::MIN_GAP_PACKETS * packet.block_dur().get() {
            return Ok(0);
        }
        let mut start = [0; 8];
        self.source.read_at(from, &mut start)?;
        let is_tag = Self::TAGS.iter().any(|tag| start.starts_with(tag));
        Ok(if is_tag { 0 } else { missing })
    }
}
