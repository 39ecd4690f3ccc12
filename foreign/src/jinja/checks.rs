//! The checks that `compile` puts around a template's operations. They are filters whose names no
//! template can spell.
//!
//! Before an operation runs, there must be room for the most that it can allocate. For nearly all,
//! that is a small multiple of the operands, and the few that can make far more are named here.
//! After it has run, its result must keep the rules of `values`.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, functions};

use super::budget;
use super::values::{
    SLOT_BYTES, admit, check_storable, item_count, materialize, text_bytes, weigh, weigh_items,
};

/// An item of a result, with the tuple, key or short string that may be made for it.
const ITEM_BYTES: usize = 256;

/// Bounds an operation that goes through one operand again for each item of another.
const MAX_STEPS: usize = 1 << 30;

/// The position of each in this list is its slot in MiniJinja's cache of filters.
#[derive(Clone, Copy)]
pub enum Check {
    /// Takes nothing, and gives a value to discard.
    Budget,
    /// Takes an operator's operands and its name, and gives the operands as a list.
    Operands,
    /// This and the next two check a value and return it.
    Made,
    Sliced,
    Stored,
    /// This and the next take the arguments and the name, and make the call themselves.
    Filter,
    Method,
}

impl Check {
    pub fn name(self) -> &'static str {
        match self {
            Check::Budget => "@budget",
            Check::Operands => "@operands",
            Check::Made => "@made",
            Check::Sliced => "@sliced",
            Check::Stored => "@stored",
            Check::Filter => "@filter",
            Check::Method => "@method",
        }
    }
}

type Arguments = Rest<ValueOrKwargs>;

pub fn add_to(jinja: &mut Environment) {
    jinja.add_filter(Check::Budget.name(), || budget::make_room(0).map(|()| true));
    jinja.add_filter(Check::Operands.name(), |operands: Arguments| {
        let (name, operands) = take_name(operands);
        budget::make_room(operator_bytes(
            name.as_str().unwrap_or_default(),
            &operands,
        )?)?;
        Ok::<_, Error>(Value::from(operands))
    });
    jinja.add_filter(Check::Made.name(), admit);
    jinja.add_filter(Check::Sliced.name(), materialize);
    jinja.add_filter(Check::Stored.name(), |value: Value| {
        check_storable(&value).map(|()| value)
    });
    jinja.add_filter(
        Check::Filter.name(),
        |state: &mut State, arguments: Arguments| {
            let (name, arguments) = take_name(arguments);
            apply_filter(state, name.as_str().unwrap_or_default(), &arguments)
        },
    );
    jinja.add_filter(
        Check::Method.name(),
        |state: &mut State, arguments: Arguments| {
            let (name, arguments) = take_name(arguments);
            let name = name.as_str().unwrap_or_default();
            let call = || arguments[0].call_method(state, name, &arguments[1..]);
            match (name, arguments.as_slice()) {
                // Python's `separator.join(items)` is Jinja's `items | join(separator)`.
                ("join", [separator, items]) => {
                    checked(name, &[items.clone(), separator.clone()], call)
                }
                ("format", _) => checked("str.format", &arguments, call),
                _ => checked(name, &arguments, call),
            }
        },
    );

    jinja.add_function("dict", |value: Option<Value>, items: Kwargs| {
        admit(functions::dict(value, items)?)
    });
    jinja.add_function("namespace", |items: Option<ValueOrKwargs>| {
        admit(functions::namespace(items)?)
    });
    // Jinja2 has none of these, and each would need a bound of its own.
    jinja.remove_filter("chain");
    jinja.remove_filter("zip");
    jinja.remove_global("debug");
    jinja.remove_test("endingwith");
    jinja.remove_test("startingwith");
}

fn take_name(arguments: Arguments) -> (Value, Vec<Value>) {
    let mut values = arguments.into_values();
    (values.pop().unwrap_or_default(), values)
}

fn apply_filter(state: &mut State, name: &str, arguments: &[Value]) -> Result<Value, Error> {
    match (name, arguments) {
        // MiniJinja's own would apply the inner filter without its checks.
        ("map", [items, inner, rest @ ..]) if inner.kind() == ValueKind::String => {
            let mut results = Vec::new();
            for item in items.try_iter()? {
                let arguments = [&[item], rest].concat();
                results.push(apply_inner_filter(state, &inner.to_string(), &arguments)?);
            }
            admit(results.into())
        }
        _ => checked(name, arguments, || state.apply_filter(name, arguments)),
    }
}

fn apply_inner_filter(state: &mut State, name: &str, arguments: &[Value]) -> Result<Value, Error> {
    // A string's items are strings, so only the number of arguments would end this recursion.
    const MAX_ARGUMENTS: usize = 16;
    if name.starts_with('@') || arguments.len() > MAX_ARGUMENTS {
        return Err(budget::exceed(
            "it gives `map` a filter that cannot be applied",
        ));
    }
    apply_filter(state, name, arguments)
}

/// Calls a filter or a method. The two kinds agree where they share a name.
fn checked(
    name: &str,
    arguments: &[Value],
    call: impl FnOnce() -> Result<Value, Error>,
) -> Result<Value, Error> {
    // These give a number, or a value that exists already.
    if matches!(
        name,
        "attr" | "d" | "default" | "first" | "get" | "last" | "length"
    ) {
        budget::make_room(0)?;
        return call();
    }
    budget::make_room(call_bytes(name, &arguments[0], &arguments[1..])?)?;
    match name {
        "keys" | "list" | "reject" | "rejectattr" | "reverse" | "select" | "selectattr"
        | "values" => materialize(call()?),
        _ => admit(call()?),
    }
}

fn sum(values: &[Value], measure: impl Fn(&Value) -> usize) -> usize {
    values.iter().map(measure).fold(0, usize::saturating_add)
}

/// The sum of the numbers among the arguments, with those that are given by keyword.
fn counts(arguments: &[Value]) -> usize {
    sum(arguments, |argument| match argument.as_object() {
        Some(keywords) if argument.is_kwargs() => {
            let pairs = keywords.try_iter_pairs().into_iter().flatten();
            pairs
                .filter_map(|(_, value)| value.as_usize())
                .fold(0, usize::saturating_add)
        }
        _ => argument.as_usize().unwrap_or(0),
    })
}

fn check_steps(count: usize, each: usize) -> Result<(), Error> {
    if count.saturating_mul(each) > MAX_STEPS {
        return Err(budget::exceed("one of its steps would take too long"));
    }
    Ok(())
}

fn operator_bytes(operator: &str, operands: &[Value]) -> Result<usize, Error> {
    // A string is built, and then copied to be shared.
    let copy_bytes = |value: &Value| match value.as_str() {
        Some(text) => 2 * text.len(),
        None => value.len().unwrap_or(0).saturating_mul(SLOT_BYTES),
    };
    Ok(match (operator, operands) {
        ("+", _) => sum(operands, copy_bytes),
        ("*", _) => sum(operands, copy_bytes).saturating_mul(counts(operands)),
        ("~", _) => sum(operands, text_bytes).saturating_mul(2),
        ("in", [item, text]) if text.kind() == ValueKind::String => text_bytes(item),
        // A string is turned into a list of characters to be read backwards.
        ("[:]", [value, .., step]) if step.as_i64().is_some_and(i64::is_negative) => {
            copy_bytes(value).saturating_mul(if value.as_str().is_some() { 3 } else { 1 })
        }
        ("[:]", [value, ..]) => copy_bytes(value),
        ("unpack", _) => sum(operands, item_count).saturating_mul(SLOT_BYTES),
        // Keys are hashed before there is a result to check.
        ("{}", _) => weigh_items(operands).map(|_| 0)?,
        _ => 0,
    })
}

/// The most that a filter or method allocates for `value`, its first argument.
fn call_bytes(name: &str, value: &Value, rest: &[Value]) -> Result<usize, Error> {
    let rest_weight = weigh_items(rest)?;
    // Any argument may be printed, and then go into a string that is copied to be shared.
    let text = |more: usize| {
        (text_bytes(value).saturating_add(sum(rest, text_bytes)))
            .saturating_add(more)
            .saturating_mul(3)
    };
    let items = |more: usize| {
        check_steps(item_count(value), rest_weight)?;
        Ok::<_, Error>(
            item_count(value)
                .saturating_add(more)
                .saturating_mul(ITEM_BYTES),
        )
    };
    // Only a string is searched. For another value, every byte of its text counts as a match.
    let matches = |part: Option<&str>| match (value.as_str(), part) {
        (Some(text), Some(part)) => text.matches(part).count() + 1,
        _ => text_bytes(value) + 1,
    };
    let argument = |index: usize| rest.get(index).and_then(Value::as_str);

    Ok(match name {
        "items" | "keys" | "map" | "values" => items(0)?,
        "list" => item_count(value).saturating_mul(SLOT_BYTES),
        "reverse" if value.as_str().is_none() => items(0)?,
        "reject" | "rejectattr" | "select" | "selectattr" => {
            let searches_text = rest
                .windows(2)
                .any(|pair| pair[0].as_str() == Some("in") && pair[1].kind() == ValueKind::String);
            items(0)?.saturating_add(if searches_text { text(0) } else { 0 })
        }
        "batch" | "slice" => items(counts(rest))?,
        // These compare copies in lower case, and `sort` keeps one for each of its attributes.
        "dictsort" | "groupby" | "max" | "min" | "sort" | "unique" => {
            let attributes = rest.last().and_then(|last| last.get_attr("attribute").ok());
            let copies = attributes.map_or(0, |names| names.to_string().matches(',').count()) + 2;
            items(0)?
                .saturating_add(weigh(value)?)
                .saturating_mul(copies)
        }
        "sum" if rest.is_empty() => 0,
        "sum" => {
            let weight = weigh(value)? + rest_weight;
            check_steps(item_count(value), weight)?;
            weight.saturating_mul(8)
        }
        "join" => text(item_count(value).saturating_mul(sum(rest, text_bytes))),
        "replace" => text(matches(argument(0)).saturating_mul(rest.get(1).map_or(0, text_bytes))),
        "indent" => text(matches(Some("\n")).saturating_mul(counts(rest).max(4))),
        "format" | "str.format" => {
            let format = value.as_str().unwrap_or_default();
            let (opening, closing) = if name == "format" {
                ('%', "cdeEfFgGiosxX")
            } else {
                ('{', "}")
            };
            text(format_bytes(format, opening, closing, rest))
        }
        "lines" | "splitlines" => text(matches(Some("\n")).saturating_mul(SLOT_BYTES)),
        "rsplit" | "split" => {
            let pieces = match (value.as_str(), argument(0)) {
                (Some(text), None) => text.split_whitespace().count(),
                (_, separator) => matches(separator),
            };
            text(pieces.saturating_mul(SLOT_BYTES))
        }
        "lstrip" | "rstrip" | "strip" | "trim" => {
            check_steps(text_bytes(value), sum(rest, text_bytes))?;
            text(sum(rest, text_bytes))
        }
        "capitalize" | "lower" | "title" | "upper" => text(0).saturating_mul(2),
        "e" | "escape" => text(0).saturating_mul(6),
        // Each item is on a line of its own, indented by its depth.
        "pprint" => text(weigh(value)?.saturating_mul(64)),
        // The JSON writer checks the budget itself as its text grows.
        "tojson" => sum(rest, text_bytes).saturating_mul(3),
        "count" if rest.is_empty() => 0,
        _ => text(0),
    })
}

/// What the fields of a format can add to it. Each may show the longest argument, and be padded to
/// any number that it names.
fn format_bytes(format: &str, opening: char, closing: &str, arguments: &[Value]) -> usize {
    // The largest float has 309 digits, and a string may be shown with escapes.
    let longest = 512 + 6 * arguments.iter().map(text_bytes).max().unwrap_or(0);
    let field_bytes = |rest: &str| {
        // A field may start with a key in brackets, or have any character to fill with.
        let start = rest.rfind([')', '<', '>', '^', '=']).unwrap_or(0);
        let end = rest[start..].find(|letter| closing.contains(letter));
        let field = &rest[..end.map_or(rest.len(), |end| start + end)];
        let numbers = field.split(|letter: char| !letter.is_ascii_digit());
        let widths = numbers.filter(|digits| !digits.is_empty());
        let width = widths
            .map(|digits| digits.parse().unwrap_or(usize::MAX))
            .max();
        longest.saturating_add(width.unwrap_or(0).saturating_mul(size_of::<char>()))
    };
    format
        .split(opening)
        .skip(1)
        .map(field_bytes)
        .fold(0, usize::saturating_add)
}
