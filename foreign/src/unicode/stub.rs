//! Replaces `characters.rs` in the chat-only build.

use crate::ffi::{CHAT_ONLY, Fallible};

pub use {absent as bert_words, absent as graphemes};
pub use {absent as drop_controls, absent as drop_nonspacing_marks, absent as space_ideographs};

pub fn absent<T>(_text: &str) -> Fallible<T> {
    Err(CHAT_ONLY.into())
}
