//! What stands for `audio.rs` in a build for chat alone.

use crate::boundary::Fallible;
use crate::sound::{Packet, Source};

const ABSENT: &str = "this library was built for chat alone";

pub enum Decoder {}

impl Decoder {
    pub fn open(_source: Source) -> Fallible<Self> {
        Err(ABSENT.into())
    }

    pub fn next(&mut self, _about: &mut Packet) -> Fallible<Vec<f32>> {
        match *self {}
    }
}

pub enum Resampler {}

impl Resampler {
    pub fn new(_from: u32, _to: u32) -> Fallible<Self> {
        Err(ABSENT.into())
    }

    pub fn push(&mut self, _samples: &[f32]) -> Fallible<Vec<f32>> {
        match *self {}
    }
}
