//! The regular expressions of tokenizers, which need look-ahead and Unicode classes.

use fancy_regex::{Regex, RegexBuilder};

use crate::ffi::{Out, Text, free_handle, return_bytes, return_handle};

/// Per search. Real patterns backtrack about once a character, and a pathological one must end.
const BACKTRACK_LIMIT: usize = 20_000_000;

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_regex_new(pattern: Text, out: &mut Out) -> *mut Regex {
    return_handle(out, || {
        Ok(RegexBuilder::new(unsafe { pattern.as_str() }?)
            .oniguruma_mode(true)
            .multi_line(true)
            .backtrack_limit(BACKTRACK_LIMIT)
            .build()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_regex_find_all(
    regex: &Regex,
    text: Text,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        let mut offsets = Vec::new();
        for found in regex.find_iter(unsafe { text.as_str() }?) {
            let found = found?;
            offsets.extend_from_slice(&found.start().to_ne_bytes());
            offsets.extend_from_slice(&found.end().to_ne_bytes());
        }
        Ok(offsets)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_regex_free(regex: *mut Regex) {
    unsafe { free_handle(regex) }
}
