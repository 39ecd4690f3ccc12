//! Checks a finished JSON text against a JSON Schema, with boon.

mod callbacks;
mod keys;
mod rewrite;

use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};

use crate::ffi::{Fallible, Out, Text, return_bytes};
use crate::limits;
use crate::schema::parse;

const SCHEMA_URL: &str = "urn:sedum:schema";
const MAX_REASON_CHARACTERS: usize = 300;

/// The cause that lies deepest in the value. Among alternatives, that is the closest match.
fn deepest<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> &'e ValidationError<'s, 'v> {
    if matches!(error.kind, ErrorKind::PropertyName { .. }) {
        return error;
    }
    let causes = error.causes.iter().rev().map(deepest);
    causes
        .max_by_key(|cause| cause.instance_location.tokens.len())
        .unwrap_or(error)
}

fn explain(error: &ValidationError) -> String {
    let cause = deepest(error);
    let reason = match &cause.kind {
        ErrorKind::Format { want, err, .. } if *want == callbacks::APPLY => err.to_string(),
        ErrorKind::FalseSchema => "no value is allowed".into(),
        kind => kind.to_string(),
    };
    if cause.instance_location.tokens.is_empty() {
        return reason;
    }
    format!("at {}, {reason}", cause.instance_location)
}

/// Returns what is wrong with the text, if anything is.
fn find_fault(schema: &str, text: &str) -> Fallible<Option<String>> {
    let value = match parse(text) {
        Ok(value) => value,
        Err(error) => return Ok(Some(format!("it is not JSON: {error}"))),
    };
    let keys = match keys::collect(text) {
        Ok(keys) => keys,
        Err(error) => return Ok(Some(error.to_string())),
    };
    let schema = rewrite::for_keys(&parse(schema)?, &keys)?;

    let mut compiler = Compiler::new();
    // The default loader would read files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    callbacks::register(&mut compiler);
    compiler.add_resource(SCHEMA_URL, schema)?;
    let mut schemas = Schemas::new();
    let root = match compiler.compile(SCHEMA_URL, &mut schemas) {
        Err(boon::CompileError::ValidationError { src, .. }) => {
            return Err(format!("it is not a JSON Schema: {}", explain(&src)).into());
        }
        result => result?,
    };
    let fault = schemas.validate(&value, root).err();
    callbacks::take_failure()?;
    Ok(fault.map(|error| explain(&error)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_validate(
    schema: Text,
    json: Text,
    memory: usize,
    needs_memory: &mut bool,
    out: &mut Out,
) -> bool {
    return_bytes(out, || {
        let (schema, json) = unsafe { (schema.as_str()?, json.as_str()?) };
        let mut next_try = None;
        let fault = limits::run(memory, 0, &mut next_try, || find_fault(schema, json));
        *needs_memory = next_try.is_some();
        let fault = fault?.unwrap_or_default();
        let shown: String = fault.chars().take(MAX_REASON_CHARACTERS).collect();
        Ok(shown.into_bytes())
    })
}
