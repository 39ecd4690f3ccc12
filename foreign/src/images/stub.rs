//! Replaces `codecs.rs` in the chat-only build.

use super::{Encoding, Header};
use crate::ffi::{CHAT_ONLY, Fallible};

pub fn read_header(_file: &[u8]) -> Fallible<Header> {
    Err(CHAT_ONLY.into())
}

pub fn decode(_file: &[u8], _header: &Header, _sink: &mut dyn FnMut(&[u8])) -> Fallible<()> {
    Err(CHAT_ONLY.into())
}

pub fn data_url(_pixels: &[u8], _encoding: &Encoding) -> Fallible<Vec<u8>> {
    Err(CHAT_ONLY.into())
}
