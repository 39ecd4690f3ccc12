//! MiniJinja, made to behave as the Jinja2 environment in which Transformers renders chat templates.

use std::ffi::CString;

use fancy_regex::Regex;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};

use crate::boundary::{Fallible, Out, Text, free_handle, return_bytes, return_handle};
use crate::python_json::{float_repr, tojson};
use crate::python_methods::call_method;

const NAME: &str = "template";

/// Keeps a macro that calls itself within a small thread's stack.
const RECURSION_LIMIT: usize = 250;

fn raise_exception(message: Value) -> Result<Value, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message.to_string()))
}

fn strftime_now(format: &str) -> String {
    let format = CString::new(format).unwrap_or_default();
    let mut text = [0u8; 1024];
    let size = unsafe {
        let mut fields = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut fields);
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            format.as_ptr(),
            &fields,
        )
    };
    String::from_utf8_lossy(&text[..size]).into_owned()
}

/// Python's `str`.
fn string(value: &Value) -> Value {
    match f64::try_from(value.clone()) {
        Ok(number) if value.is_number() && !value.is_integer() => float_repr(number).into(),
        _ if value.kind() == ValueKind::String => value.clone(),
        _ => value.to_string().into(),
    }
}

/// In Python, strings and dictionaries are sequences too, and `None` cannot be iterated over.
fn is_collection(value: &Value) -> bool {
    use ValueKind::{Iterable, Map, Seq, String, Undefined};
    matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
}

/// `{% generation %}` only marks text for training. `with` has the same scope and the same effect
/// on whitespace.
fn without_generation_tags(source: &str) -> Fallible<String> {
    if !source.contains("endgeneration") {
        return Ok(source.into());
    }
    let tag = Regex::new(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")?;
    Ok(tag.try_replacen(source, 0, "${1}with${2}")?.into_owned())
}

fn describe(error: Error) -> String {
    let reason = error
        .detail()
        .map_or_else(|| error.kind().to_string(), String::from);
    match error.line() {
        Some(line) => format!("{reason} (line {line})"),
        None => reason,
    }
}

fn compile(source: &str, fuel: u64) -> Fallible<Environment<'static>> {
    let mut jinja = Environment::new();
    jinja.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    jinja.set_fuel(Some(fuel));
    jinja.set_recursion_limit(RECURSION_LIMIT);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.set_unknown_method_callback(call_method);
    jinja.set_formatter(|out, _, value| Ok(write!(out, "{}", string(value))?));
    jinja.add_filter("string", string);
    jinja.add_filter("tojson", tojson);
    jinja.add_function("raise_exception", raise_exception);
    jinja.add_function("strftime_now", strftime_now);
    jinja.add_test("iterable", is_collection);
    jinja.add_test("sequence", is_collection);
    jinja
        .add_template_owned(NAME, without_generation_tags(source)?)
        .map_err(describe)?;
    Ok(jinja)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_template_new(
    source: Text,
    fuel: u64,
    out: &mut Out,
) -> *mut Environment<'static> {
    return_handle(out, || compile(unsafe { source.as_str() }?, fuel))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_template_render(
    jinja: &Environment,
    variables: Text,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        let variables: Value = serde_json::from_str(unsafe { variables.as_str() }?)?;
        let text = jinja
            .get_template(NAME)?
            .render(variables)
            .map_err(describe)?;
        Ok(text.into_bytes())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_template_free(jinja: *mut Environment) {
    unsafe { free_handle(jinja) }
}
