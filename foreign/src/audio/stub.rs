//! Replaces `codecs.rs` in the chat-only build.

use super::{Packet, Source};
use crate::ffi::{CHAT_ONLY, Fallible};

pub enum Decoder {}

impl Decoder {
    pub fn open(_source: Source) -> Fallible<Self> {
        Err(CHAT_ONLY.into())
    }

    pub fn next(&mut self, _packet: &mut Packet) -> Fallible<Vec<f32>> {
        match *self {}
    }
}

pub enum Resampler {}

impl Resampler {
    pub fn new(_from: u32, _to: u32) -> Fallible<Self> {
        Err(CHAT_ONLY.into())
    }

    pub fn push(&mut self, _samples: &[f32]) -> Fallible<Vec<f32>> {
        match *self {}
    }
}
