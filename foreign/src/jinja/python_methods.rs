//! Python's methods on values: those of MiniJinja's `pycompat`, and a few on strings that it lacks.

use minijinja::value::{Tuple, from_args};
use minijinja::{Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;

pub fn call_method(
    state: &mut State,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    let part = || from_args::<(&str,)>(arguments).map(|(part,)| part);
    match (value.as_str(), method) {
        (Some(text), "removeprefix") => Ok(text.strip_prefix(part()?).unwrap_or(text).into()),
        (Some(text), "removesuffix") => Ok(text.strip_suffix(part()?).unwrap_or(text).into()),
        (Some(text), "partition") => Ok(match text.split_once(part()?) {
            Some((before, after)) => triple([before, part()?, after]),
            None => triple([text, "", ""]),
        }),
        (Some(text), "rpartition") => Ok(match text.rsplit_once(part()?) {
            Some((before, after)) => triple([before, part()?, after]),
            None => triple(["", "", text]),
        }),
        (Some(text), "rsplit") => {
            let (separator, limit): (&str, Option<i64>) = from_args(arguments)?;
            let limit = limit.and_then(|limit| usize::try_from(limit).ok());
            let count = limit.unwrap_or(usize::MAX).saturating_add(1);
            let parts: Vec<_> = text.rsplitn(count, separator).collect();
            Ok(parts.into_iter().rev().map(Value::from).collect())
        }
        (Some(text), "index") => match text.find(part()?) {
            Some(offset) => Ok(text[..offset].chars().count().into()),
            None => Err(Error::new(
                ErrorKind::InvalidOperation,
                "substring not found",
            )),
        },
        _ => pycompat::unknown_method_callback(state, value, method, arguments),
    }
}

fn triple(parts: [&str; 3]) -> Value {
    Tuple::from(parts.map(Value::from)).into()
}
