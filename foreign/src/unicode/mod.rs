//! Unicode normalization, lower-casing, and segmentation into graphemes or words.

#[cfg_attr(not(feature = "graphemes"), path = "stub.rs")]
mod characters;

use unicode_normalization::UnicodeNormalization;

use crate::ffi::{Out, Text, return_bytes};

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_normalize(form: u32, text: Text, out: &mut Out) -> bool {
    return_bytes(out, || {
        let text = unsafe { text.as_str() }?;
        let normal: String = match form {
            0..=3 | 6 | 7 if text.is_ascii() => text.into(),
            4 if text.is_ascii() => text.to_ascii_lowercase(),
            0 => text.nfc().collect(),
            1 => text.nfd().collect(),
            2 => text.nfkc().collect(),
            3 => text.nfkd().collect(),
            // By character, as in `tokenizers`: `str::to_lowercase` treats a final sigma specially.
            4 => text.chars().flat_map(char::to_lowercase).collect(),
            5 => characters::drop_controls(text)?,
            6 => characters::space_ideographs(text)?,
            7 => characters::drop_nonspacing_marks(text)?,
            _ => return Err(format!("unknown normal form {form}").into()),
        };
        Ok(normal.into_bytes())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_segment(unit: u32, text: Text, out: &mut Out) -> bool {
    return_bytes(out, || {
        let text = unsafe { text.as_str() }?;
        let parts: Vec<&str> = match unit {
            0 => characters::graphemes(text)?,
            1 => characters::bert_words(text)?,
            _ => return Err(format!("unknown unit of text {unit}").into()),
        };
        let mut offsets = Vec::with_capacity(parts.len() * 2 * size_of::<usize>());
        for part in parts {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            offsets.extend_from_slice(&start.to_ne_bytes());
            offsets.extend_from_slice(&(start + part.len()).to_ne_bytes());
        }
        Ok(offsets)
    })
}
