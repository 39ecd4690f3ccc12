//! Unicode's normal forms, and lower case.

use unicode_normalization::UnicodeNormalization;

use crate::boundary::{Out, Text, return_bytes};

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_normalize(form: u32, text: Text, out: &mut Out) -> bool {
    return_bytes(out, || {
        let text = unsafe { text.as_str() }?;
        let normal: String = match form {
            0..=3 if text.is_ascii() => text.into(),
            0 => text.nfc().collect(),
            1 => text.nfd().collect(),
            2 => text.nfkc().collect(),
            3 => text.nfkd().collect(),
            // By character, as `tokenizers` does it: `str::to_lowercase` treats a final sigma apart.
            4 => text.chars().flat_map(char::to_lowercase).collect(),
            _ => return Err(format!("unknown normal form {form}").into()),
        };
        Ok(normal.into_bytes())
    })
}
