//! What the tokenizers of BERT and SentencePiece need to know of Unicode. The categories are those
//! of Unicode 8, as in `tokenizers`: newer ones would give other ids.

use unicode_categories::UnicodeCategories;
use unicode_segmentation::UnicodeSegmentation;

use crate::ffi::Fallible;

pub fn drop_controls(text: &str) -> Fallible<String> {
    let is_dropped = |letter: char| match letter {
        '\t' | '\n' | '\r' | ' '..='~' => false,
        _ => letter == char::REPLACEMENT_CHARACTER || letter.is_other(),
    };
    let mut clean = String::with_capacity(text.len());
    for letter in text.chars().filter(|&letter| !is_dropped(letter)) {
        clean.push(if letter.is_whitespace() { ' ' } else { letter });
    }
    Ok(clean)
}

pub fn space_ideographs(text: &str) -> Fallible<String> {
    let mut spaced = String::with_capacity(text.len());
    for letter in text.chars() {
        match u32::from(letter) {
            0x3400..=0x4DBF
            | 0x4E00..=0x9FFF
            | 0xF900..=0xFAFF
            | 0x20000..=0x2A6DF
            | 0x2A700..=0x2B81F
            | 0x2B920..=0x2CEAF
            | 0x2F800..=0x2FA1F => spaced.extend([' ', letter, ' ']),
            _ => spaced.push(letter),
        }
    }
    Ok(spaced)
}

pub fn drop_nonspacing_marks(text: &str) -> Fallible<String> {
    let mut bare = text.to_owned();
    bare.retain(|letter| letter.is_ascii() || !letter.is_mark_nonspacing());
    Ok(bare)
}

pub fn graphemes(text: &str) -> Fallible<Vec<&str>> {
    Ok(text.graphemes(true).collect())
}

pub fn bert_words(text: &str) -> Fallible<Vec<&str>> {
    let stands_alone = |letter: char| {
        letter.is_ascii_punctuation() || (!letter.is_ascii() && letter.is_punctuation())
    };
    let mut words = Vec::new();
    for run in text.split_whitespace() {
        let mut done = 0;
        for (place, mark) in run.match_indices(stands_alone) {
            words.extend([&run[done..place], mark]);
            done = place + mark.len();
        }
        words.push(&run[done..]);
    }
    words.retain(|word| !word.is_empty());
    Ok(words)
}
