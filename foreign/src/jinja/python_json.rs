//! Transformers' `tojson` filter, which is Python's `json.dumps`. Models were trained on its exact
//! spacing, escapes and number formats, and Jinja's own filter has different ones.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, ErrorKind, Value};

use super::budget;

struct Writer {
    text: String,
    ensure_ascii: bool,
    sort_keys: bool,
    indent: Option<String>,
    item_separator: String,
    key_separator: String,
}

pub fn tojson(
    value: &Value,
    ensure_ascii: Option<Value>,
    options: Kwargs,
) -> Result<String, Error> {
    let option = |name| options.get::<Option<Value>>(name);
    let indent = option("indent")?.map(|indent| match indent.as_usize() {
        Some(width) => " ".repeat(width.min(1024)),
        None => indent.to_string(),
    });
    let (item_separator, key_separator) = match option("separators")? {
        Some(pair) => (
            pair.get_item_by_index(0)?.to_string(),
            pair.get_item_by_index(1)?.to_string(),
        ),
        None if indent.is_some() => (",".into(), ": ".into()),
        None => (", ".into(), ": ".into()),
    };
    let ensure_ascii = option("ensure_ascii")?.or(ensure_ascii);
    let mut writer = Writer {
        text: String::new(),
        ensure_ascii: ensure_ascii.is_some_and(|flag| flag.is_true()),
        sort_keys: option("sort_keys")?.is_some_and(|flag| flag.is_true()),
        indent,
        item_separator,
        key_separator,
    };
    options.assert_all_used()?;
    writer.value(value, 0)?;
    Ok(writer.text)
}

/// Python's `repr` of a float. Rust's `Debug` has the same digits and turns to an exponent at the
/// same sizes, but gives the exponent no sign or padding.
pub fn float_repr(number: f64) -> String {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .map(|(digits, power)| (digits, power.parse::<i32>()))
    {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text,
    }
}

fn refuse(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::BadSerialization,
        format!("tojson was given {what}"),
    )
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        match value.kind() {
            ValueKind::None => self.text += "null",
            ValueKind::Bool => self.text += if value.is_true() { "true" } else { "false" },
            ValueKind::Number if value.is_integer() => self.text += &value.to_string(),
            ValueKind::Number => self.text += &float_repr(value.clone().try_into()?),
            ValueKind::String => self.string(value.as_str().unwrap_or_default())?,
            ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
                return self.container(value, depth);
            }
            other => return Err(refuse(format_args!("a value that is {other}"))),
        }
        self.make_room(0)
    }

    fn container(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let is_map = value.kind() == ValueKind::Map;
        budget::make_room(value.len().unwrap_or(0) * size_of::<Value>())?;
        let mut items: Vec<Value> = value.try_iter()?.collect();
        if is_map && self.sort_keys {
            items.sort();
        }

        self.text.push(if is_map { '{' } else { '[' });
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.text += &self.item_separator;
            }
            self.new_line(depth + 1)?;
            if is_map {
                self.string(&item.to_string())?;
                self.text += &self.key_separator;
            }
            let member = if is_map { &value.get_item(item)? } else { item };
            self.value(member, depth + 1)?;
        }
        if !items.is_empty() {
            self.new_line(depth)?;
        }
        self.text.push(if is_map { '}' } else { ']' });
        Ok(())
    }

    fn string(&mut self, mut string: &str) -> Result<(), Error> {
        // An escape has up to six bytes for one, so a long string goes a piece at a time.
        const PIECE_BYTES: usize = 4096;
        self.text.push('"');
        while !string.is_empty() {
            let end = (PIECE_BYTES..string.len()).find(|&end| string.is_char_boundary(end));
            let (piece, rest) = string.split_at(end.unwrap_or(string.len()));
            string = rest;
            let quoted = serde_json::Value::from(piece).to_string();
            for character in quoted[1..quoted.len() - 1].chars() {
                if self.ensure_ascii && character > '~' {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        self.text += &format!("\\u{unit:04x}");
                    }
                } else {
                    self.text.push(character);
                }
            }
            self.make_room(0)?;
        }
        self.text.push('"');
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<(), Error> {
        if let Some(indent) = &self.indent {
            self.make_room(indent.len().saturating_mul(depth))?;
            self.text.push('\n');
            self.text
                .extend(std::iter::repeat_n(indent.as_str(), depth));
        }
        Ok(())
    }

    /// Indents and separators can make the text far longer than its value, so it is checked as it
    /// grows.
    fn make_room(&self, bytes: usize) -> Result<(), Error> {
        budget::make_room(bytes + self.item_separator.len() + self.key_separator.len())
    }
}
