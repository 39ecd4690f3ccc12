//! Audio files, as sound in which each hole has become silence of its own length.

mod amr;
mod codec;
mod container;
mod cursor;
mod ogg;
mod places;
mod resampler;

use self::amr::Amr;
use self::codec::Sound;
use self::container::Container;
pub use self::resampler::Resampler;
use super::{Packet, Source};
use crate::ffi::Fallible;

const SILENT_SECONDS_AT_ONCE: f64 = 1.0;
/// Holes are filled only as far as a file of this size could have held sound, at 4 kbit/s.
const MAX_SECONDS_PER_BYTE: f64 = 0.002;
/// The pauses of a file take no bytes, so they may last this long beside that.
const MAX_PAUSED_SECONDS: f64 = 4.0 * 3600.0;

/// What a file has next. Lengths are in seconds.
enum Piece {
    Sound(Sound),
    Lost(f64),
    Pause(f64),
    Nothing,
    End,
}

enum File {
    Container(Box<Container>),
    Amr(Amr),
}

pub struct Decoder {
    file: File,
    /// All in seconds: that which has yet to be given, and what later holes and pauses may take.
    silence: f64,
    spare_for_holes: f64,
    spare_for_pauses: f64,
}

impl Decoder {
    pub fn open(source: Source) -> Fallible<Self> {
        let file = match Amr::open(source)? {
            Some(amr) => File::Amr(amr),
            None => File::Container(Box::new(Container::open(source)?)),
        };
        let spare = source.size as f64 * MAX_SECONDS_PER_BYTE;
        Ok(Decoder {
            file,
            silence: 0.0,
            spare_for_holes: spare,
            spare_for_pauses: spare + MAX_PAUSED_SECONDS,
        })
    }

    pub fn next(&mut self, about: &mut Packet) -> Fallible<Vec<f32>> {
        if self.silence > 0.0 {
            about.silent_seconds = self.silence.min(SILENT_SECONDS_AT_ONCE);
            self.silence -= about.silent_seconds;
            return Ok(Vec::new());
        }
        let piece = match &mut self.file {
            File::Amr(amr) => amr.next()?,
            File::Container(container) => {
                about.stated_seconds = container.stated_seconds();
                container.next()?
            }
        };
        about.is_damaged = matches!(piece, Piece::Lost(_));
        about.has_ended = matches!(piece, Piece::End);
        let (seconds, spare) = match piece {
            Piece::Sound(sound) => {
                about.rate = sound.rate;
                about.channels = sound.channels;
                return Ok(sound.samples);
            }
            Piece::Lost(seconds) => (seconds, &mut self.spare_for_holes),
            Piece::Pause(seconds) => (seconds, &mut self.spare_for_pauses),
            Piece::Nothing | Piece::End => return Ok(Vec::new()),
        };
        if seconds <= *spare {
            *spare -= seconds;
            self.silence = seconds;
        } else {
            about.is_damaged = true;
        }
        Ok(Vec::new())
    }
}

pub fn compressed_size(text: &[u8]) -> usize {
    const ZLIB_DEFAULT_LEVEL: u8 = 6;
    miniz_oxide::deflate::compress_to_vec_zlib(text, ZLIB_DEFAULT_LEVEL).len()
}
