//! Rewrites a request's schema as one document of draft 2020-12, for one answer.
//!
//! Real schemas mix drafts and seldom name theirs, and boon refuses any that its metaschema does.
//! So each keyword is read in whichever draft's form it has, and annotations are left out. So are
//! the properties that the answer does not have, which makes a large schema cheap.

use std::collections::HashMap;
use std::ptr;

use serde_json::{Map, Value, json};

use super::callbacks::{self, Pattern, Rule};
use super::keys::Keys;
use crate::ffi::Fallible;
use crate::limits;
use crate::schema::resolve;

/// boon takes quadratic time to compile subschemas, and cannot be interrupted.
const MAX_SUBSCHEMAS: usize = 30_000;
const COMPILED_BYTES_PER_SUBSCHEMA: usize = 2048;
/// boon keeps the location of each subschema several times.
const COPIES_OF_A_LOCATION: usize = 4;

/// The formats that can be checked without Unicode tables. Any other is only an annotation.
const FORMATS: [&str; 12] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "json-pointer",
    "time",
    "uri",
    "uri-reference",
    "uuid",
];

pub fn for_keys(root: &Value, keys: &Keys) -> Fallible<Value> {
    let mut rewriter = Rewriter {
        root,
        keys,
        targets: Vec::new(),
        numbers: HashMap::new(),
    };
    let mut document = rewriter.reference_to(root);
    let mut definitions = Map::new();
    // A queue, so that a chain of references does not recurse.
    while let Some(&target) = rewriter.targets.get(definitions.len()) {
        definitions.insert(definitions.len().to_string(), rewriter.schema(target)?);
    }
    document["$defs"] = definitions.into();

    let (subschemas, location_bytes) = measure(&document, 0);
    if subschemas > MAX_SUBSCHEMAS {
        return Err(format!("it has more than {MAX_SUBSCHEMAS} parts").into());
    }
    limits::check(
        subschemas * COMPILED_BYTES_PER_SUBSCHEMA + location_bytes * COPIES_OF_A_LOCATION,
    );
    Ok(document)
}

/// Counts the values that may be subschemas, and the bytes of their locations.
fn measure(value: &Value, location: usize) -> (usize, usize) {
    let sum = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1 + b.1);
    match value {
        Value::Bool(_) => (1, location),
        Value::Array(list) => list
            .iter()
            .map(|item| measure(item, location + 4))
            .fold((0, 0), sum),
        Value::Object(object) => object
            .iter()
            .map(|(key, part)| measure(part, location + 1 + key.len()))
            .fold((1, location), sum),
        _ => (0, 0),
    }
}

fn without_repeats(list: &[Value]) -> Value {
    let mut names: Vec<_> = list.iter().filter_map(Value::as_str).collect();
    names.sort_unstable();
    names.dedup();
    names.into()
}

struct Rewriter<'s> {
    root: &'s Value,
    keys: &'s Keys,
    targets: Vec<&'s Value>,
    numbers: HashMap<*const Value, usize>,
}

impl<'s> Rewriter<'s> {
    fn reference_to(&mut self, target: &'s Value) -> Value {
        let number = self
            .numbers
            .entry(ptr::from_ref(target))
            .or_insert_with(|| {
                self.targets.push(target);
                self.targets.len() - 1
            });
        json!({"$ref": format!("#/$defs/{number}")})
    }

    fn list(&mut self, schemas: &'s [Value]) -> Fallible<Vec<Value>> {
        schemas.iter().map(|schema| self.schema(schema)).collect()
    }

    /// A pattern becomes the keys that match it, so that boon compiles no expression.
    fn properties(&mut self, schema: &'s Value) -> Fallible<Value> {
        let entries = |keyword: &str| schema[keyword].as_object().into_iter().flatten();
        let mut properties = Map::new();
        for (key, part) in entries("properties").filter(|(key, _)| self.keys.contains(*key)) {
            properties.insert(key.clone(), self.schema(part)?);
        }
        for (source, part) in entries("patternProperties") {
            let mut pattern = Pattern::new(source);
            for key in self.keys {
                if pattern.matches(key)? {
                    let mut both = self.reference_to(part);
                    if let Some(earlier) = properties.remove(key) {
                        both["allOf"] = vec![earlier].into();
                    }
                    properties.insert(key.clone(), both);
                }
            }
        }
        Ok(properties.into())
    }

    fn schema(&mut self, schema: &'s Value) -> Fallible<Value> {
        limits::check(0);
        let Value::Object(keywords) = schema else {
            return Ok(schema.clone());
        };
        let mut out = json!({"format": callbacks::STEP});
        let mut all_of = Vec::new();
        if schema["properties"].is_object() || schema["patternProperties"].is_object() {
            out["properties"] = self.properties(schema)?;
        }
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("const", _) => out[keyword] = value.clone(),
                (_, Value::Null) => {}
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                    let target = resolve(self.root, reference)
                        .ok_or_else(|| format!("{reference:?} refers to nothing in the schema"))?;
                    all_of.push(self.reference_to(target));
                }
                ("format", Value::String(name)) if FORMATS.contains(&name.as_str()) => {
                    all_of.push(json!({"format": name}));
                }
                ("pattern", Value::String(source)) => {
                    all_of.extend(callbacks::add(Rule::Pattern(Pattern::new(source))));
                }
                ("multipleOf", _) => {
                    let step = value.as_f64().map(f64::abs).filter(|step| *step > 0.0);
                    let step = step.ok_or("`multipleOf` must be a number above zero")?;
                    all_of.extend(callbacks::add(Rule::MultipleOf(step)));
                }
                ("allOf", Value::Array(list)) => all_of.extend(self.list(list)?),
                ("anyOf" | "oneOf", Value::Array(list)) if list.is_empty() => {
                    all_of.push(false.into());
                }
                ("prefixItems" | "items", Value::Array(list)) if list.is_empty() => {}
                ("anyOf" | "oneOf" | "prefixItems", Value::Array(list)) => {
                    out[keyword] = self.list(list)?.into();
                }
                ("items", Value::Array(list)) => out["prefixItems"] = self.list(list)?.into(),
                ("additionalItems", _) if schema["items"].is_array() => {
                    out["items"] = self.schema(value)?;
                }
                (
                    "additionalProperties"
                    | "contains"
                    | "else"
                    | "if"
                    | "items"
                    | "not"
                    | "propertyNames"
                    | "then"
                    | "unevaluatedItems"
                    | "unevaluatedProperties",
                    _,
                ) => out[keyword] = self.schema(value)?,
                (
                    "dependencies" | "dependentRequired" | "dependentSchemas",
                    Value::Object(dependents),
                ) => {
                    for (key, part) in dependents {
                        match part {
                            Value::Array(names) => {
                                out["dependentRequired"][key] = without_repeats(names);
                            }
                            _ => out["dependentSchemas"][key] = self.schema(part)?,
                        }
                    }
                }
                ("required" | "type", Value::Array(names)) => out[keyword] = without_repeats(names),
                // In draft 4, these say that the other bound is exclusive.
                ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(is_exclusive)) => {
                    let bound = &schema[keyword.replace("exclusiveM", "m")];
                    if *is_exclusive && bound.is_number() {
                        out[keyword] = bound.clone();
                    }
                }
                (
                    "enum" | "exclusiveMaximum" | "exclusiveMinimum" | "maxContains" | "maxItems"
                    | "maxLength" | "maxProperties" | "maximum" | "minContains" | "minItems"
                    | "minLength" | "minProperties" | "minimum" | "type" | "uniqueItems",
                    _,
                ) => out[keyword] = value.clone(),
                _ => {}
            }
        }
        if !all_of.is_empty() {
            out["allOf"] = all_of.into();
        }
        // OpenAPI's way to allow null.
        if schema["nullable"] == true {
            out = json!({"anyOf": [out, {"type": "null"}]});
        }
        Ok(out)
    }
}
