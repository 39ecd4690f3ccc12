//! AMR files, narrow and wide band: a magic line, and then frames of 20 ms (RFC 4867, section 5).

use codec_core::codecs::amr::{AmrMode, AmrVariant, nb, wb};

use super::{Piece, Sound};
use crate::audio::Source;
use crate::ffi::Fallible;

const FRAME_SECONDS: f64 = 0.02;
const COMFORT_NOISE_BYTES: usize = 5;
const MOST_FRAME_BYTES: usize = 61;
/// The bits of a frame's first byte that are padding, and must be clear.
const PADDING: u8 = 0x83;

enum Band {
    Narrow(Box<nb::decoder::Decoder>),
    Wide(Box<wb::decoder::Decoder>),
}

pub struct Amr {
    source: Source,
    place: u64,
    band: Band,
    /// Frames carry no times, so a hole is taken to have had frames as large as the last.
    frame_bytes: usize,
}

impl Amr {
    /// None if the file is of another kind.
    pub fn open(source: Source) -> Fallible<Option<Self>> {
        let mut start = [0; 9];
        source.read_at(0, &mut start)?;
        let (place, band) = match &start {
            b"#!AMR-WB\n" => (9, Band::Wide(Box::default())),
            _ if start.starts_with(b"#!AMR\n") => (6, Band::Narrow(Box::default())),
            _ => return Ok(None),
        };
        Ok(Some(Amr {
            source,
            place,
            band,
            frame_bytes: MOST_FRAME_BYTES,
        }))
    }

    /// The size of the frame that starts with this byte, if any can, and its mode if it is speech.
    fn frame_of(&self, header: u8) -> Option<(usize, Option<AmrMode>)> {
        let (variant, comfort_noise) = match self.band {
            Band::Narrow(_) => (AmrVariant::NarrowBand, 8),
            Band::Wide(_) => (AmrVariant::WideBand, 9),
        };
        match header >> 3 {
            _ if header == 0 || header & PADDING != 0 => None,
            14 | 15 => Some((1, None)),
            kind if kind == comfort_noise => Some((1 + COMFORT_NOISE_BYTES, None)),
            kind => {
                let mode = AmrMode::new(variant, kind).ok()?;
                Some((1 + mode.octet_aligned_bytes(), Some(mode)))
            }
        }
    }

    /// Any byte of speech may look like a header, so after a hole the next few must too.
    fn skip_damage(&mut self) -> Fallible<Piece> {
        let start = self.place;
        let mut bytes = [0; 4 * MOST_FRAME_BYTES];
        while self.place < self.source.size {
            self.source.read_at(self.place, &mut bytes)?;
            if let Some((size, Some(_))) = self.frame_of(bytes[0])
                && (1..4).all(|frame| bytes[frame * size] == bytes[0])
            {
                break;
            }
            self.place += 1;
        }
        let frames = (self.place - start).div_ceil(self.frame_bytes as u64);
        Ok(Piece::Lost(frames as f64 * FRAME_SECONDS))
    }

    pub fn next(&mut self) -> Fallible<Piece> {
        let mut bytes = [0; MOST_FRAME_BYTES];
        let count = self.source.read_at(self.place, &mut bytes)?;
        if count == 0 {
            return Ok(Piece::End);
        }
        let Some((size, mode)) = self.frame_of(bytes[0]) else {
            return self.skip_damage();
        };
        if count < size {
            return Err("it is cut short".into());
        }
        self.place += size as u64;
        if mode.is_some() {
            self.frame_bytes = size;
        }
        let payload = &bytes[1..size];
        let (rate, codes) = match &mut self.band {
            Band::Narrow(decoder) => (
                8000,
                mode.and_then(|mode| decoder.decode(mode.index(), payload).map(Vec::from)),
            ),
            Band::Wide(decoder) => (
                16_000,
                mode.and_then(|mode| decoder.decode(mode, payload).map(Vec::from)),
            ),
        };
        let codes = codes.unwrap_or_else(|| vec![0; (f64::from(rate) * FRAME_SECONDS) as usize]);
        let samples = codes
            .into_iter()
            .map(|code| f32::from(code) / 32768.0)
            .collect();
        Ok(Piece::Sound(Sound {
            rate,
            channels: 1,
            samples,
        }))
    }
}
