//! Where sound goes in: recordings and live listeners.

use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use sedum_sys as sys;

use crate::ffi::{self, Handle};
use crate::request::{number, to_json};
use crate::{Model, Object, Result, Route, Router, Transcription, Value};

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SpeechOptions<'a> {
    json: Object,
    router: Option<&'a Router>,
    sample_rate: usize,
    channels: usize,
}

impl<'a> SpeechOptions<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Hands unsure segments to its cloud, if it has a speech model.
        router: &'a Router;
        /// Of live sound. The default is 16,000.
        sample_rate: usize;
        /// Of live sound. The default is 1.
        channels: usize;
    }

    json_setters! {
        /// Such as `de` or `en-GB`. Otherwise Whisper detects it.
        language: &str;
        /// Writes English.
        translate: bool;
        /// Names and spellings to expect.
        prompt: &str;
        /// Asks for timed phrases or words.
        timestamps: bool;
        /// Without them, live sound gives only final text, which takes less power.
        partials: bool;
        /// Seconds of silence that end an utterance, in the place of the usual rule.
        pause: f64 => number;
        route: Route;
        private: bool;
        /// A segment below this goes to the router's cloud.
        min_confidence: f64 => number;
    }

    /// Sets any key of the request.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.json.insert(key.into(), value.into());
        self
    }

    fn lend<T>(&self, call: impl FnOnce(&sys::sedum_speech_options) -> T) -> T {
        let request = to_json(&self.json);
        call(&sys::sedum_speech_options {
            request: ffi::string(&request),
            router: self.router.map_or(ptr::null_mut(), Router::raw),
            sample_rate: self.sample_rate,
            channels: self.channels,
            ..Default::default()
        })
    }
}

/// An audio file, in any of the common formats. Clones share it.
#[derive(Clone, Debug)]
pub struct Recording(Arc<Handle<sys::sedum_recording>>);

impl Recording {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = ffi::path(path.as_ref());
        // SAFETY: the path outlives the call.
        let handle = unsafe { Handle::receive(|out| sys::sedum_recording_open(path, out)) }?;
        Ok(Self(Arc::new(handle)))
    }

    /// As [`Model::open_range`], at any offset.
    pub fn open_range(file: impl AsFd, offset: u64, length: u64) -> Result<Self> {
        let descriptor = file.as_fd().as_raw_fd();
        // SAFETY: the file outlives the call.
        let handle = unsafe {
            Handle::receive(|out| sys::sedum_recording_open_range(descriptor, offset, length, out))
        }?;
        Ok(Self(Arc::new(handle)))
    }

    /// The contents of a file, which are copied.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (data, size) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the bytes outlive the call.
        let handle =
            unsafe { Handle::receive(|out| sys::sedum_recording_open_bytes(data, size, out)) }?;
        Ok(Self(Arc::new(handle)))
    }
}

/// Takes live sound, while another thread reads its [`Transcription`]. Dropping it ends the sound.
#[derive(Debug)]
pub struct Listener(Handle<sys::sedum_listener>);

impl Listener {
    /// Copies interleaved samples, from -1 to 1, and never waits for the model. With 30 seconds
    /// waiting, it takes none and fails with [`ErrorKind::Busy`](crate::ErrorKind::Busy).
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        // SAFETY: the arguments outlive the call.
        unsafe {
            ffi::check(sys::sedum_listener_push(self.0.raw(), samples.as_ptr(), samples.len()))
        }
    }

    /// Ends the sound. The transcription goes on to give the last of its text.
    pub fn finish(self) {}
}

impl Model {
    pub fn transcribe(&self, recording: &Recording) -> Result<Transcription> {
        self.transcribe_with(recording, SpeechOptions::new())
    }

    pub fn transcribe_with(
        &self,
        recording: &Recording,
        options: SpeechOptions<'_>,
    ) -> Result<Transcription> {
        // SAFETY: the arguments outlive the call.
        let reply = options.lend(|raw| unsafe {
            Handle::receive(|out| {
                sys::sedum_model_transcribe(self.raw(), recording.0.raw(), raw, out)
            })
        })?;
        Ok(Transcription::new(reply))
    }

    /// Starts to transcribe live sound, at 16 kHz and in one channel.
    pub fn listen(&self) -> Result<(Listener, Transcription)> {
        self.listen_with(SpeechOptions::new())
    }

    pub fn listen_with(&self, options: SpeechOptions<'_>) -> Result<(Listener, Transcription)> {
        // SAFETY: the arguments outlive the call, and on success both handles are ours.
        options.lend(|raw| unsafe {
            let mut listener = ptr::null_mut();
            let reply = Handle::receive(|out| {
                sys::sedum_model_listen(self.raw(), raw, &mut listener, out)
            })?;
            Ok((Listener(Handle::adopt(listener)?), Transcription::new(reply)))
        })
    }
}
