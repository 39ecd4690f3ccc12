//! The first audio track of any file that Symphonia can take apart, with its holes.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSourceStream, MediaSourceStreamOptions};
use symphonia::core::packet::Packet as Coded;
use symphonia::core::units::{Duration, TimeBase};

use super::Piece;
use super::codec::Codec;
use super::cursor::{Cursor, find};
use super::ogg::has_damaged_end;
use super::places::Places;
use crate::audio::Source;
use crate::ffi::Fallible;

/// A shorter jump in a stream's clock is not taken for a gap.
const MIN_GAP_SECONDS: f64 = 0.08;
const MAX_LEAD_SECONDS: f64 = 10.0;
const MATROSKA: &[u8] = b"\x1A\x45\xDF\xA3";
const CLUSTER: &[u8] = b"\x1F\x43\xB6\x75";

/// What shows that sound is missing.
#[derive(PartialEq)]
enum Gaps {
    Nothing,
    /// Where each packet lies in the file.
    Places,
    /// The clock, which also counts what the reader skipped as damaged.
    Clock,
    /// The same, and the last page's checksum.
    Ogg,
    /// Nothing, but the clock may jump where a recorder was paused.
    Mp4,
    /// The clock, which may also jump where a recorder was paused, or sent nothing for silence.
    Matroska,
}

impl Gaps {
    fn may_pause(&self) -> bool {
        matches!(self, Gaps::Matroska | Gaps::Mp4)
    }
}

struct Track {
    id: u32,
    codec: Codec,
    tick_seconds: f64,
    stated_seconds: f64,
    gaps: Gaps,
}

fn seconds_of(base: Option<TimeBase>) -> f64 {
    base.map_or(0.0, |base| {
        f64::from(base.numer.get()) / f64::from(base.denom.get())
    })
}

fn audio_track(format: &dyn FormatReader) -> Fallible<Track> {
    let track = format
        .default_track(TrackType::Audio)
        .ok_or("it has no audio track")?;
    let codec = track.codec_params.as_ref().and_then(|codec| codec.audio());
    let codec = codec.ok_or("its codec is unknown")?;
    let name = format.format_info().short_name;
    let gaps = match name {
        "aac" | "mp3" => Gaps::Places,
        "flac" => Gaps::Clock,
        "ogg" => Gaps::Ogg,
        "isomp4" => Gaps::Mp4,
        "matroska" => Gaps::Matroska,
        _ => Gaps::Nothing,
    };
    // Without an encoder's header, an MP3 file's length is only a guess from its first frames, as
    // that of bare AAC always is.
    let is_guessed = name == "aac" || (name == "mp3" && track.delay.is_none());
    let frames = track.num_frames.filter(|_| !is_guessed).unwrap_or(0);
    let frame_seconds = codec
        .sample_rate
        .map_or(0.0, |rate| 1.0 / f64::from(rate.max(1)));
    Ok(Track {
        id: track.id,
        codec: Codec::open(codec)?,
        tick_seconds: seconds_of(track.time_base),
        stated_seconds: frames as f64 * frame_seconds,
        gaps,
    })
}

fn probe(
    source: Source,
    header: u64,
    left_out: Range<u64>,
    reached: Arc<AtomicU64>,
) -> Fallible<Box<dyn FormatReader>> {
    // Matroska's reader would first seek to the index at the end, which a cut file lacks.
    let mut start = [0; MATROSKA.len()];
    source.read_at(header, &mut start)?;
    let cursor = Cursor {
        source,
        place: header,
        left_out,
        is_seekable: start != MATROSKA,
        reached,
    };
    let stream = MediaSourceStream::new(Box::new(cursor), Default::default());
    Ok(symphonia::default::get_probe().probe(
        &Default::default(),
        stream,
        Default::default(),
        Default::default(),
    )?)
}

/// A cluster's id is also in the file's index, and by chance in sound. A true one is followed by
/// its size, and then by its time or its checksum.
fn find_cluster(source: &Source, mut start: u64) -> io::Result<Option<u64>> {
    const FIRST_IDS: [u8; 2] = [0xE7, 0xBF];
    while let Some(place) = find(source, start, CLUSTER)? {
        start = place + CLUSTER.len() as u64;
        let mut next = [0; 10];
        source.read_at(start, &mut next)?;
        if FIRST_IDS.contains(&next[next[0].leading_zeros() as usize + 1]) {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// Of a recording that was appended to another. A true one names its kind of document.
fn find_header(source: &Source, mut start: u64) -> io::Result<Option<u64>> {
    const KINDS: [&[u8]; 2] = [b"webm", b"matroska"];
    while let Some(place) = find(source, start, MATROSKA)? {
        start = place + 1;
        let mut header = [0; 64];
        source.read_at(place, &mut header)?;
        let names = |kind: &&[u8]| header.windows(kind.len()).any(|bytes| bytes == *kind);
        if KINDS.iter().any(names) {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

pub struct Container {
    source: Source,
    format: Box<dyn FormatReader>,
    track: Track,
    places: Places,
    /// The next packet to decode, which comes after any gap.
    waiting: Option<Coded>,
    /// On the track's clock: when the last packet began, and when the next should.
    last_time: f64,
    next_time: Option<f64>,
    last_length: f64,
    reached: Arc<AtomicU64>,
    /// Where the present recording begins, of several that were joined.
    header: u64,
    has_ended: bool,
    /// The last cluster at which Matroska was taken up again, and whether no packet has come since.
    cluster: u64,
    is_after_damage: bool,
}

impl Container {
    pub fn open(source: Source) -> Fallible<Self> {
        let reached = Arc::default();
        let format = probe(source, 0, 0..0, Arc::clone(&reached))?;
        Ok(Container {
            source,
            track: audio_track(&*format)?,
            format,
            places: Places::new(source),
            waiting: None,
            last_time: f64::NEG_INFINITY,
            next_time: None,
            last_length: 0.0,
            reached,
            header: 0,
            has_ended: false,
            cluster: 0,
            is_after_damage: false,
        })
    }

    pub fn stated_seconds(&self) -> f64 {
        self.track.stated_seconds
    }

    pub fn next(&mut self) -> Fallible<Piece> {
        if let Some(packet) = self.waiting.take() {
            return self.decode(&packet);
        }
        match self.format.next_packet() {
            Ok(Some(packet)) if packet.track_id == self.track.id => return self.hold(packet),
            Ok(Some(_)) => {}
            Err(Error::ResetRequired) => {
                self.track = audio_track(&*self.format)?;
                self.next_time = None;
            }
            _ if self.track.gaps == Gaps::Matroska && self.resume_at_cluster()? => {}
            Ok(None) => return self.end(),
            Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return self.end();
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Piece::Nothing)
    }

    fn end(&mut self) -> Fallible<Piece> {
        let is_first = !std::mem::replace(&mut self.has_ended, true);
        let is_lost = is_first && self.track.gaps == Gaps::Ogg && has_damaged_end(&self.source)?;
        Ok(if is_lost {
            Piece::Lost(0.0)
        } else {
            Piece::End
        })
    }

    /// Matroska's reader stops at damage. So it is given the header again, and then the file from
    /// the next cluster on. It stops at another recording's header too. This says whether it goes on.
    fn resume_at_cluster(&mut self) -> Fallible<bool> {
        let buffered = MediaSourceStreamOptions::default().buffer_len as u64;
        let parsed = self
            .reached
            .load(Ordering::Relaxed)
            .saturating_sub(buffered);
        let Some(first) = find_cluster(&self.source, self.header)? else {
            return Ok(false);
        };
        let start = parsed.max(self.cluster.max(first) + 1);
        let Some(next) = find_cluster(&self.source, start)? else {
            return Ok(false);
        };
        let before = Source {
            size: next,
            ..self.source
        };
        let earliest = parsed.saturating_sub(buffered).max(self.header + 1);
        if let Some(header) = find_header(&before, earliest)?.filter(|&header| header < next) {
            self.header = header;
            self.format = probe(self.source, header, 0..0, Arc::clone(&self.reached))?;
            self.track = audio_track(&*self.format)?;
            (self.next_time, self.is_after_damage) = (None, false);
            return Ok(true);
        }
        self.cluster = next;
        self.is_after_damage = true;
        self.format = probe(
            self.source,
            self.header,
            first..next,
            Arc::clone(&self.reached),
        )?;
        Ok(true)
    }

    fn hold(&mut self, mut packet: Coded) -> Fallible<Piece> {
        let time = packet.pts.get() as f64 * self.track.tick_seconds;
        if self.is_after_damage && time <= self.last_time {
            return Ok(Piece::Nothing);
        }
        self.last_time = time;
        // A film's sound may begin after its picture. A piece of a longer stream starts at any time.
        if self.track.gaps == Gaps::Matroska && (time < MAX_LEAD_SECONDS || self.is_after_damage) {
            self.next_time.get_or_insert(0.0);
        }
        let jump = match self.track.gaps {
            Gaps::Nothing => 0.0,
            Gaps::Places => {
                // All that follows the stated length would be trimmed, and files often go past it.
                packet.trim_end = Duration::new(0);
                self.places.gap_before(&packet)? as f64 * self.track.tick_seconds
            }
            _ => self.next_time.map_or(0.0, |next| time - next),
        };
        let is_damage = std::mem::take(&mut self.is_after_damage) || !self.track.gaps.may_pause();
        self.waiting = Some(packet);
        Ok(match jump {
            ..MIN_GAP_SECONDS => Piece::Nothing,
            _ if is_damage => Piece::Lost(jump),
            _ => Piece::Pause(jump),
        })
    }

    fn decode(&mut self, packet: &Coded) -> Fallible<Piece> {
        let sound = self.track.codec.decode(packet)?;
        let stated = packet.block_dur().get() as f64 * self.track.tick_seconds;
        // Matroska seldom states a packet's length, and in MP4 that takes in any pause after it.
        self.last_length = match &sound {
            Some(sound) if self.track.gaps.may_pause() => {
                sound.samples.len() as f64 / f64::from(sound.rate) / f64::from(sound.channels)
            }
            None if stated == 0.0 => self.last_length,
            _ => stated,
        };
        self.next_time = Some(self.last_time + self.last_length);
        Ok(sound.map_or(Piece::Lost(self.last_length), Piece::Sound))
    }
}
