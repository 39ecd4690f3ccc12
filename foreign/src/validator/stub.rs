//! Replaces the validator in the chat-only build.

use crate::ffi::{CHAT_ONLY, Out, Text, return_bytes};

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_validate(
    _schema: Text,
    _json: Text,
    _memory: usize,
    _needs_memory: &mut bool,
    out: &mut Out,
) -> bool {
    return_bytes(out, || Err(CHAT_ONLY.into()))
}
