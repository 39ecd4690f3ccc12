//! What was heard, as an iterator of events.

use std::iter::FusedIterator;

use sedum_sys as sys;
use serde::{Deserialize, Serialize};

use crate::ffi::{self, Handle};
use crate::stream::Stream;
use crate::{CancelHandle, FinishReason, Object, Result, Routing};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SpeechEvent {
    Segment(Box<Segment>),
    Partial(Partial),
    /// Of live sound, it means that the model has caught up.
    Progress(SpeechProgress),
    /// The last event, also after cancelling.
    Done(Box<Transcript>),
    /// Of a kind that is newer than this crate. It can be ignored.
    Unknown {
        kind: i32,
        data: String,
    },
}

impl SpeechEvent {
    fn decode(kind: sys::sedum_event_kind, data: &str) -> Result<Self> {
        Ok(match kind {
            sys::SEDUM_EVENT_SEGMENT => Self::Segment(ffi::parse(data)?),
            sys::SEDUM_EVENT_PARTIAL => Self::Partial(ffi::parse(data)?),
            sys::SEDUM_EVENT_PROGRESS => Self::Progress(ffi::parse(data)?),
            sys::SEDUM_EVENT_DONE => Self::Done(ffi::parse(data)?),
            _ => Self::Unknown { kind, data: data.into() },
        })
    }
}

/// Final text. Times are in seconds on the recording's clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Segment {
    pub text: String,
    pub start: f64,
    pub end: f64,
    pub language: Option<String>,
    /// If timestamps were asked for, and the model times words.
    pub words: Vec<Word>,
    /// Whisper's probability that there was no speech.
    pub no_speech: Option<f64>,
    /// Of the text. A high one shows repetition.
    pub compression_ratio: f64,
    pub route: Routing,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Word {
    pub word: String,
    pub start: f64,
    pub end: f64,
    #[serde(flatten)]
    pub extra: Object,
}

/// The live text since the last segment. It replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Partial {
    pub text: String,
    /// Of its speech, in seconds.
    pub start: f64,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SpeechProgress {
    /// How much sound has been taken in.
    pub audio_ms: f64,
    /// Of a recording, from 0 to 1.
    pub share: Option<f64>,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Transcript {
    /// `None` for live sound, whose text is only in its segments.
    pub text: Option<String>,
    pub language: Option<String>,
    /// In seconds.
    pub duration: f64,
    pub finish_reason: FinishReason,
    /// What was wrong with a file that could be read only in part.
    pub damage: Option<String>,
    /// The times of any speech that the text lacks.
    pub untranscribed: Vec<TimeRange>,
    pub route: Routing,
    #[serde(flatten)]
    pub extra: Object,
}

/// In seconds on the recording's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TimeRange {
    pub start: f64,
    pub end: f64,
}

/// Speech as text, computed as it is read. It ends with [`SpeechEvent::Done`] or an error. Dropping
/// it cancels it.
#[derive(Debug)]
#[must_use = "nothing is computed until the transcription is read"]
pub struct Transcription(Stream);

impl Transcription {
    pub(crate) fn new(handle: Handle<sys::sedum_reply>) -> Self {
        Self(Stream::new(handle))
    }

    /// The final text alone. [`finish`](Self::finish) can follow.
    pub fn segments(&mut self) -> impl Iterator<Item = Result<Segment>> {
        self.filter_map(|event| match event {
            Ok(SpeechEvent::Segment(segment)) => Some(Ok(*segment)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// Reads whatever is left. For live sound, that waits until the listener has gone.
    pub fn finish(self) -> Result<Transcript> {
        self.0.finish()
    }

    /// See [`CancelHandle::cancel`].
    pub fn cancel(&self) {
        self.0.canceller.cancel();
    }

    pub fn cancel_handle(&self) -> CancelHandle {
        self.0.canceller.clone()
    }
}

impl Iterator for Transcription {
    type Item = Result<SpeechEvent>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next(SpeechEvent::decode)
    }
}

impl FusedIterator for Transcription {}
