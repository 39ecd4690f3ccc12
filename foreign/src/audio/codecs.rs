//! Audio files, through Symphonia, and resampling, through Rubato.

use std::io::{self, Read, Seek};

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler as _, SincInterpolationParameters, WindowFunction};
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet as Coded;
use symphonia::core::units::Duration;

use super::{Packet, Source};
use crate::ffi::Fallible;

/// A shorter jump in a stream's clock is not taken for a gap.
const MIN_GAP_FRAMES: u64 = 4096;
const LOST_FRAMES_AT_ONCE: u64 = 1 << 16;
/// Gaps are filled only as far as a file of this size could have held sound.
const MAX_FRAMES_PER_BYTE: u64 = 32;

struct Cursor {
    source: Source,
    place: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read_at(self.place, out)?;
        self.place += count as u64;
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
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.source.size)
    }
}

struct Track {
    id: u32,
    decoder: Box<dyn AudioDecoder>,
    stated_frames: u64,
    is_mp3: bool,
    /// Whether timestamps count frames, including those that the reader skipped as damaged.
    has_clock: bool,
    next_time: Option<i64>,
}

fn audio_track(format: &dyn FormatReader) -> Fallible<Track> {
    let track = format
        .default_track(TrackType::Audio)
        .ok_or("it has no audio track")?;
    let codec = track.codec_params.as_ref().and_then(|codec| codec.audio());
    let codec = codec.ok_or("its codec is unknown")?;
    let name = format.format_info().short_name;
    // Without an encoder's header, an MP3 file's length is only a guess from its first frames.
    let is_guessed = name == "mp3" && track.delay.is_none();
    Ok(Track {
        id: track.id,
        decoder: symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default())?,
        stated_frames: track.num_frames.filter(|_| !is_guessed).unwrap_or(0),
        is_mp3: name == "mp3",
        has_clock: name == "flac" || name == "ogg",
        next_time: None,
    })
}

/// MP3 frames carry no times, and the reader passes over damage without a word. So each frame is
/// looked up in the file, and what lies between two is taken to have had the same bit rate.
struct Mp3Position {
    source: Source,
    end: u64,
    bytes: u64,
    frames: u64,
}

impl Mp3Position {
    /// Fewer packets than this may be an encoder's header or padding.
    const MIN_GAP_PACKETS: u64 = 4;
    const TAGS: [&[u8]; 4] = [b"ID3", b"TAG", b"APETAGEX", b"LYRICS"];

    /// The frames of sound that are missing before this packet.
    fn gap_before(&mut self, packet: &Coded) -> io::Result<u64> {
        let length = packet.data.len() as u64;
        let Some(place) = self.find(&packet.data)? else {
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

    fn find(&self, data: &[u8]) -> io::Result<Option<u64>> {
        let mut block = vec![0; 2 * data.len()];
        for place in (self.end..self.source.size).step_by(data.len().max(1)) {
            let count = self.source.read_at(place, &mut block)?;
            if let Some(offset) = (0..count).find(|&at| block[at..count].starts_with(data)) {
                return Ok(Some(place + offset as u64));
            }
        }
        Ok(None)
    }
}

pub struct Decoder {
    format: Box<dyn FormatReader>,
    track: Track,
    mp3: Mp3Position,
    /// The next packet to decode, which comes after any gap.
    waiting: Option<Coded>,
    gap_frames: u64,
    frames_to_spare: u64,
}

impl Decoder {
    pub fn open(source: Source) -> Fallible<Self> {
        let frames_to_spare = source.size.saturating_mul(MAX_FRAMES_PER_BYTE);
        let cursor = Box::new(Cursor { source, place: 0 });
        let stream = MediaSourceStream::new(cursor, Default::default());
        let format = symphonia::default::get_probe().probe(
            &Default::default(),
            stream,
            Default::default(),
            Default::default(),
        )?;
        Ok(Decoder {
            track: audio_track(&*format)?,
            format,
            mp3: Mp3Position {
                source,
                end: 0,
                bytes: 0,
                frames: 0,
            },
            waiting: None,
            gap_frames: 0,
            frames_to_spare,
        })
    }

    pub fn next(&mut self, about: &mut Packet) -> Fallible<Vec<f32>> {
        about.stated_frames = self.track.stated_frames;
        if self.waiting.is_none() {
            about.has_ended = !self.fetch()?;
        }
        about.lost_frames = self.gap_frames.min(LOST_FRAMES_AT_ONCE);
        self.gap_frames -= about.lost_frames;
        let mut samples = Vec::new();
        if let Some(packet) = self.waiting.take_if(|_| about.lost_frames == 0) {
            match self.track.decoder.decode(&packet) {
                Ok(decoded) => {
                    about.rate = decoded.spec().rate();
                    about.channels = decoded.spec().channels().count() as u32;
                    decoded.copy_to_vec_interleaved(&mut samples);
                }
                Err(Error::DecodeError(_) | Error::IoError(_)) => {
                    about.lost_frames = packet.dur.get().clamp(1, LOST_FRAMES_AT_ONCE);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(samples)
    }

    /// Reads the next packet, and returns whether there may be more.
    fn fetch(&mut self) -> Fallible<bool> {
        match self.format.next_packet() {
            Ok(Some(packet)) if packet.track_id != self.track.id => {}
            Ok(Some(packet)) => self.hold(packet)?,
            Ok(None) => return Ok(false),
            Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok(false);
            }
            Err(Error::ResetRequired) => self.track = audio_track(&*self.format)?,
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    fn hold(&mut self, mut packet: Coded) -> io::Result<()> {
        // All that follows the stated length would be trimmed, and MP3 files often go on past it.
        if self.track.is_mp3 {
            packet.trim_end = Duration::new(0);
        }
        let end = packet.pts.saturating_add(packet.block_dur()).get();
        let expected = self.track.next_time.replace(end).unwrap_or(i64::MAX);
        let jump = if self.track.is_mp3 {
            self.mp3.gap_before(&packet)?
        } else if self.track.has_clock {
            packet.pts.get().saturating_sub(expected).max(0) as u64
        } else {
            0
        };
        if (MIN_GAP_FRAMES..=self.frames_to_spare).contains(&jump) {
            self.gap_frames = jump;
            self.frames_to_spare -= jump;
        }
        self.waiting = Some(packet);
        Ok(())
    }
}

pub struct Resampler {
    filter: Async<f32>,
    waiting: Vec<f32>,
    delay_left: usize,
}

impl Resampler {
    pub fn new(from: u32, to: u32) -> Fallible<Self> {
        let taps = 64 * from.div_ceil(to) as usize;
        let shape = SincInterpolationParameters::new(taps, WindowFunction::BlackmanHarris2);
        let ratio = f64::from(to) / f64::from(from);
        let chunk = from as usize / 100;
        let filter = Async::new_sinc(ratio, 1.0, &shape, chunk, 1, FixedAsync::Input)?;
        Ok(Resampler {
            delay_left: filter.output_delay(),
            filter,
            waiting: Vec::new(),
        })
    }

    pub fn push(&mut self, samples: &[f32]) -> Fallible<Vec<f32>> {
        self.waiting.extend_from_slice(samples);
        let size = self.filter.input_frames_next();
        let mut out = Vec::new();
        for chunk in self.waiting.chunks_exact(size) {
            out.extend(
                self.filter
                    .process(&InterleavedSlice::new(chunk, 1, size)?, None)?
                    .take_data(),
            );
        }
        self.waiting.drain(..self.waiting.len() / size * size);
        self.delay_left -= out.drain(..self.delay_left.min(out.len())).len();
        Ok(out)
    }
}
