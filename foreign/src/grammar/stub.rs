//! Replaces `matcher.rs` in the chat-only build, where no grammar can exist.

use super::Memory;
use crate::ffi::Fallible;

pub enum Grammar {}

impl Grammar {
    pub fn compile(_kind: &str, _source: &str, _memory: &mut Memory) -> Fallible<Self> {
        Err("this library was built for chat alone; build it with SEDUM_CHAT_ONLY=OFF".into())
    }

    pub fn copy(&self) -> Self {
        match *self {}
    }

    pub fn allows(&mut self, _bytes: &[u8]) -> bool {
        match *self {}
    }

    pub fn take(&mut self, _bytes: &[u8]) -> Fallible<()> {
        match *self {}
    }

    pub fn next(&mut self) -> Fallible<[u8; 32]> {
        match *self {}
    }
}
