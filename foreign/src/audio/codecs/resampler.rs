//! Resampling, through Rubato.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler as _, SincInterpolationParameters, WindowFunction};

use crate::ffi::Fallible;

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
