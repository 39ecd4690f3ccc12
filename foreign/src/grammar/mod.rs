//! The C functions for matching a text against a JSON Schema, a regular expression or a grammar.

#[cfg_attr(not(feature = "grammars"), path = "stub.rs")]
mod matcher;

use self::matcher::Grammar;
use crate::ffi::{Out, Text, free_handle, into_handle, return_bytes, return_handle, slice};

#[repr(C)]
pub struct Memory {
    pub to_compile: usize,
    pub for_each_step: usize,
    pub held: usize,
    pub needs_more: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_matcher_new(
    kind: Text,
    source: Text,
    memory: &mut Memory,
    out: &mut Out,
) -> *mut Grammar {
    return_handle(out, || unsafe {
        Grammar::compile(kind.as_str()?, source.as_str()?, memory)
    })
}

#[cfg_attr(not(feature = "grammars"), allow(unreachable_code))]
#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_matcher_copy(grammar: &Grammar) -> *mut Grammar {
    into_handle(grammar.copy())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_matcher_allows(
    grammar: &mut Grammar,
    data: *const u8,
    size: usize,
) -> bool {
    grammar.allows(unsafe { slice(data, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_matcher_take(
    grammar: &mut Grammar,
    data: *const u8,
    size: usize,
    next: Option<&mut [u8; 32]>,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        if size > 0 {
            grammar.take(unsafe { slice(data, size) })?;
        }
        if let Some(next) = next {
            *next = grammar.next()?;
        }
        Ok(Vec::new())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_matcher_free(grammar: *mut Grammar) {
    unsafe { free_handle(grammar) }
}
