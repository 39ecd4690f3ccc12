//! Decodes the packets of one track, with whichever library has its codec.

use opus_pure::OpusMSDecoder;
use rusty_aac::AacDecoder;
use rusty_aac::config::StreamConfig;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_AAC, CODEC_ID_OPUS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::errors::Error;
use symphonia::core::packet::Packet as Coded;

use crate::ffi::Fallible;

/// Opus can give any of several rates, and this one needs no resampling.
const OPUS_RATE: u32 = 16_000;
const MOST_OPUS_FRAMES: usize = OPUS_RATE as usize * 120 / 1000;
/// Its place in an `OpusHead`, whose earlier fields do not matter to speech.
const OPUS_MAPPING_FAMILY: usize = 18;
const AAC_LC: u8 = 2;

pub struct Sound {
    pub rate: u32,
    pub channels: u32,
    /// Interleaved.
    pub samples: Vec<f32>,
}

pub enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    Opus(Box<OpusMSDecoder>),
    Aac(Box<AacDecoder>, Box<AudioCodecParameters>),
}

fn channels_of(parameters: &AudioCodecParameters) -> usize {
    parameters.channels.as_ref().map_or(0, |all| all.count())
}

fn open_aac(parameters: &AudioCodecParameters) -> Fallible<AacDecoder> {
    if let Some(config) = &parameters.extra_data {
        return Ok(AacDecoder::with_config_bytes(config)?);
    }
    // ADTS numbers its layouts by their channels, except that 7.1 is the seventh. With zero, the
    // layout is in the stream.
    let rate = parameters.sample_rate.ok_or("its sample rate is unknown")?;
    let config = StreamConfig::lc(AAC_LC, rate, channels_of(parameters).min(7) as u8);
    Ok(AacDecoder::with_stream_config(config))
}

impl Codec {
    pub fn open(parameters: &AudioCodecParameters) -> Fallible<Self> {
        let channels = channels_of(parameters);
        Ok(match parameters.codec {
            CODEC_ID_OPUS => {
                let head = parameters.extra_data.as_deref().unwrap_or_default();
                let family = head.get(OPUS_MAPPING_FAMILY).filter(|_| channels > 2);
                let family = family.copied().unwrap_or(0);
                Codec::Opus(Box::new(OpusMSDecoder::new(
                    OPUS_RATE as i32,
                    channels,
                    family,
                )?))
            }
            CODEC_ID_AAC => Codec::Aac(
                Box::new(open_aac(parameters)?),
                Box::new(parameters.clone()),
            ),
            _ => Codec::Symphonia(
                symphonia::default::get_codecs()
                    .make_audio_decoder(parameters, &Default::default())?,
            ),
        })
    }

    /// None if the packet is damaged.
    pub fn decode(&mut self, packet: &Coded) -> Fallible<Option<Sound>> {
        // Zeros are what a hole in a file holds, and Opus and AAC would take them for sound.
        let is_blank = packet.data.len() >= 8 && packet.data.iter().all(|&byte| byte == 0);
        Ok(match self {
            Codec::Symphonia(decoder) => match decoder.decode(packet) {
                Ok(decoded) => {
                    let mut samples = Vec::new();
                    decoded.copy_to_vec_interleaved(&mut samples);
                    let channels = decoded.spec().channels().count() as u32;
                    Some(Sound {
                        rate: decoded.spec().rate(),
                        channels,
                        samples,
                    })
                }
                Err(Error::DecodeError(_) | Error::IoError(_)) => None,
                Err(error) => return Err(error.into()),
            },
            _ if is_blank => None,
            Codec::Opus(decoder) => {
                let channels = decoder.channels();
                let mut samples = vec![0.0; MOST_OPUS_FRAMES * channels];
                let frames = decoder.decode(&packet.data, MOST_OPUS_FRAMES, &mut samples);
                frames.ok().map(|frames| {
                    samples.truncate(frames * channels);
                    Sound {
                        rate: OPUS_RATE,
                        channels: channels as u32,
                        samples,
                    }
                })
            }
            Codec::Aac(decoder, parameters) => match decoder.decode(&packet.data, None) {
                Ok(decoded) => Some(Sound {
                    rate: decoded.sample_rate,
                    channels: decoded.channels.into(),
                    samples: decoded.samples,
                }),
                // Damage can read as a new layout of channels, which no later packet would fit.
                Err(_) => {
                    if channels_of(parameters) > 0 {
                        **decoder = open_aac(parameters)?;
                    }
                    None
                }
            },
        })
    }
}
