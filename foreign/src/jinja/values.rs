//! Keeps every value that a template holds small enough for any one operation on it.
//!
//! MiniJinja prints, compares, hashes and drops values by recursion, and cannot be interrupted.
//! So each value is checked as it is made. It must be shallow, and must fit in the memory limit
//! even if its shared parts were written out in full. It must hold nothing that can change later,
//! which rules out cycles. And it must not be a lazy view of another, as views nest out of sight.

use std::fmt::{self, Write};

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::budget;

/// A request's JSON has up to 128 levels, which a template may wrap in a few more.
const MAX_DEPTH: usize = 160;

/// What an item counts for, besides its text.
const ITEM_WEIGHT: usize = 16;

/// An item of a list that doubles as it grows.
pub const SLOT_BYTES: usize = 3 * size_of::<Value>();

/// Refuses what may not be put inside another value: a namespace, or `loop`.
pub fn check_storable(value: &Value) -> Result<(), Error> {
    // MiniJinja exports neither type, so they are recognised by name.
    let name = value.as_object().map_or("", |object| object.type_name());
    if name.ends_with("::Namespace") || name.ends_with("::Loop") {
        return Err(budget::exceed(
            "it puts a namespace or a loop inside another value",
        ));
    }
    Ok(())
}

struct Scale {
    weight: usize,
    limit: usize,
}

impl Scale {
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.weight += ITEM_WEIGHT + value.as_str().map_or(0, str::len);
        if self.weight > self.limit {
            return Err(budget::exceed("it makes a value that is too large"));
        }
        let Some(object) = value.as_object() else {
            return Ok(());
        };
        if depth > MAX_DEPTH {
            return Err(budget::exceed("it makes a value that is nested too deeply"));
        }
        if depth > 0 {
            check_storable(value)?;
        }
        if value.kind() == ValueKind::Map {
            for (key, item) in object.try_iter_pairs().into_iter().flatten() {
                self.add(&key, depth + 1)?;
                self.add(&item, depth + 1)?;
            }
        } else {
            for item in object.try_iter().into_iter().flatten() {
                self.add(&item, depth + 1)?;
            }
        }
        Ok(())
    }
}

fn weigh_at(values: &[Value], depth: usize) -> Result<usize, Error> {
    let mut scale = Scale {
        weight: 0,
        limit: budget::max_bytes(),
    };
    values
        .iter()
        .try_for_each(|value| scale.add(value, depth))?;
    Ok(scale.weight)
}

/// About the size of a value that shared none of its parts. Fails if it breaks a rule above.
pub fn weigh(value: &Value) -> Result<usize, Error> {
    weigh_at(std::slice::from_ref(value), 0)
}

/// The size of a container's items, if they shared none of their parts.
pub fn weigh_items(items: &[Value]) -> Result<usize, Error> {
    weigh_at(items, 1)
}

/// How many items iterating gives at most. Counting a string's characters would take a pass.
pub fn item_count(value: &Value) -> usize {
    match value.as_str() {
        Some(text) => text.len(),
        None => value
            .len()
            .unwrap_or_else(|| value.try_iter().map_or(0, Iterator::count)),
    }
}

/// Turns a lazy view into a list.
pub fn materialize(value: Value) -> Result<Value, Error> {
    if value.kind() != ValueKind::Iterable {
        budget::make_room(0)?;
        return Ok(value);
    }
    budget::make_room(item_count(&value).saturating_mul(SLOT_BYTES))?;
    Ok(value.try_iter()?.collect::<Vec<_>>().into())
}

/// Checks what an operation has made.
pub fn admit(value: Value) -> Result<Value, Error> {
    let value = materialize(value)?;
    if value.as_object().is_some() {
        weigh(&value)?;
    }
    Ok(value)
}

/// The length of a value when it is printed, or anything past the memory limit if it is longer.
pub fn text_bytes(value: &Value) -> usize {
    struct Counter {
        bytes: usize,
        limit: usize,
    }
    impl Write for Counter {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.bytes += text.len();
            if self.bytes > self.limit {
                Err(fmt::Error)
            } else {
                Ok(())
            }
        }
    }

    if let Some(text) = value.as_str() {
        return text.len();
    }
    let mut counter = Counter {
        bytes: 0,
        limit: budget::max_bytes(),
    };
    write!(counter, "{value}").ok();
    counter.bytes
}
