//! Replaces `codecs` when the feature `audio` is off.

use super::{Packet, Source};
use crate::ffi::{Fallible, left_out};

pub enum Decoder {}

impl Decoder {
    pub fn open(_source: Source) -> Fallible<Self> {
        left_out("SEDUM_SPEECH")
    }

    pub fn next(&mut self, _packet: &mut Packet) -> Fallible<Vec<f32>> {
        match *self {}
    }
}

pub fn compressed_size(text: &[u8]) -> usize {
    text.len()
}

pub enum Resampler {}

impl Resampler {
    pub fn new(_from: u32, _to: u32) -> Fallible<Self> {
        left_out("SEDUM_SPEECH")
    }

    pub fn push(&mut self, _samples: &[f32]) -> Fallible<Vec<f32>> {
        match *self {}
    }
}
