//! Bounds the memory that llguidance will take to read a schema, which it cannot be told to limit.
//!
//! It first multiplies the schema out: the intersection of two lists of alternatives has a copy of
//! each for every pair. A few kilobytes can become gigabytes that way. This does the same algebra
//! on sizes alone.

use std::collections::{BTreeMap, HashMap};
use std::ptr;

use serde_json::Value;

use super::{Address, entries, has_any, resolve, unnamed_parts, values};
use crate::ffi::Fallible;
use crate::limits;

const BYTES_PER_SUBSCHEMA: f64 = 256.0;
/// llguidance recurses once for each level of subschemas and references.
const STACK_BYTES_PER_LEVEL: usize = 8 << 10;
/// The same limit as llguidance's own.
const MAX_INTERSECTION_DEPTH: usize = 128;

/// The memory for the grammar rules of one property.
const BYTES_PER_PROPERTY: usize = 8 << 10;

const APPLICATORS: [&str; 6] = ["$ref", "allOf", "anyOf", "const", "enum", "oneOf"];
/// The annotations that llguidance knows. Any other key beside a `$ref` makes it copy the target.
const ANNOTATIONS: [&str; 16] = [
    "$anchor",
    "$comment",
    "$defs",
    "$id",
    "$schema",
    "contentEncoding",
    "contentMediaType",
    "default",
    "definitions",
    "description",
    "examples",
    "id",
    "readOnly",
    "title",
    "writeOnly",
    "x-guidance",
];

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub compiling: usize,
    /// What one step may take before llguidance notices that it has passed its limit.
    pub stepping: usize,
}

impl Cost {
    pub fn max(self, other: Cost) -> Cost {
        Cost {
            compiling: self.compiling.max(other.compiling),
            stepping: self.stepping.max(other.stepping),
        }
    }
}

pub fn of_expression(text: &str) -> Cost {
    // A Unicode class has hundreds of ranges.
    let is_class = |pair: &&[u8]| pair[0] == b'\\' && b"dDpPwW".contains(&pair[1]);
    let classes = text.as_bytes().windows(2).filter(is_class).count();
    // After a byte of `a?a?a?`, every one of its endings is possible, and each is written out.
    let optional_parts: usize = ["?", "*", "{0", "|)", "(|"]
        .map(|mark| text.matches(mark).count())
        .iter()
        .sum();
    Cost {
        compiling: 256 * text.len() + (8 << 10) * classes,
        stepping: optional_parts.saturating_pow(2).saturating_mul(4),
    }
}

/// The sizes of all the alternatives of a schema, added up.
#[derive(Clone, Default)]
struct Shape<'s> {
    alternatives: f64,
    bytes: f64,
    /// If set, the grammar lists all the properties once for each that is optional.
    counts_properties: bool,
    /// By a property's name. `None` is for the other properties, and for items.
    parts: BTreeMap<Option<&'s str>, Shape<'s>>,
    /// How often each reference occurs. One is expanded only when it is intersected.
    references: HashMap<Address, f64>,
}

impl<'s> Shape<'s> {
    fn single(text_bytes: usize) -> Self {
        Shape {
            alternatives: 1.0,
            bytes: BYTES_PER_SUBSCHEMA + text_bytes as f64,
            ..Shape::default()
        }
    }

    fn add(&mut self, other: &Self, copies: f64) {
        limits::check(0);
        if copies <= 0.0 {
            return;
        }
        self.alternatives += copies * other.alternatives;
        self.bytes += copies * other.bytes;
        self.counts_properties |= other.counts_properties;
        for (&target, count) in &other.references {
            *self.references.entry(target).or_default() += copies * count;
        }
        for (&name, part) in &other.parts {
            self.parts.entry(name).or_default().add(part, copies);
        }
    }

    fn total_bytes(&self) -> f64 {
        let listed = if self.counts_properties {
            self.parts.len().pow(2) / 2
        } else {
            0
        };
        self.bytes
            + listed as f64 * BYTES_PER_PROPERTY as f64
            + self.parts.values().map(Shape::total_bytes).sum::<f64>()
    }
}

struct Estimator<'s> {
    root: &'s Value,
    /// `None` while it is being worked out.
    definitions: HashMap<Address, Option<Shape<'s>>>,
    properties: usize,
    greatest_depth: usize,
    greatest_expression: Cost,
}

fn too_circular<T>() -> Fallible<T> {
    Err("a `$ref` that is circular, or very deep, cannot be combined with other keywords".into())
}

impl<'s> Estimator<'s> {
    fn expand(&self, shape: &Shape<'s>) -> Fallible<Shape<'s>> {
        let mut shape = shape.clone();
        for _ in 0..MAX_INTERSECTION_DEPTH {
            if shape.references.is_empty() {
                return Ok(shape);
            }
            for (target, count) in std::mem::take(&mut shape.references) {
                let Some(definition) = &self.definitions[&target] else {
                    return too_circular();
                };
                shape.add(definition, count);
            }
        }
        too_circular()
    }

    fn intersect(&self, a: &Shape<'s>, b: &Shape<'s>, depth: usize) -> Fallible<Shape<'s>> {
        // A schema that allows anything has size zero, and leaves the other unchanged.
        if a.bytes == 0.0 || b.bytes == 0.0 {
            return Ok(if a.bytes == 0.0 { b } else { a }.clone());
        }
        if depth > MAX_INTERSECTION_DEPTH {
            return too_circular();
        }
        let (a, b) = (self.expand(a)?, self.expand(b)?);
        let pairs = a.alternatives * b.alternatives;
        let mut both = Shape {
            alternatives: pairs,
            counts_properties: a.counts_properties || b.counts_properties,
            bytes: a.bytes * b.alternatives + b.bytes * a.alternatives
                - pairs * BYTES_PER_SUBSCHEMA,
            ..Shape::default()
        };
        for (own, other, is_first) in [(&a, &b, true), (&b, &a, false)] {
            for (name, part) in &own.parts {
                let sum = both.parts.entry(*name).or_default();
                let Some(partner) = other.parts.get(name).or(other.parts.get(&None)) else {
                    sum.add(part, other.alternatives);
                    continue;
                };
                sum.add(part, other.alternatives - 1.0);
                if is_first || !other.parts.contains_key(name) {
                    sum.add(&self.intersect(part, partner, depth + 1)?, 1.0);
                }
            }
        }
        Ok(both)
    }

    fn reference(&mut self, text: &str, depth: usize) -> Fallible<Shape<'s>> {
        let mut shape = Shape {
            alternatives: 0.0,
            ..Shape::single(text.len())
        };
        // If it refers to nothing, llguidance says so.
        if let Some(target) = resolve(self.root, text) {
            let address = ptr::from_ref(target);
            if !self.definitions.contains_key(&address) {
                self.definitions.insert(address, None);
                let definition = self.alternative(target, depth + 1)?;
                self.definitions.insert(address, Some(definition));
            }
            shape.references.insert(address, 1.0);
        }
        Ok(shape)
    }

    /// What the schema says itself, without the subschemas that apply to the same value.
    fn own_shape(&mut self, schema: &'s Value, depth: usize) -> Fallible<Shape<'s>> {
        let is_assertion = |(keyword, _): (&String, _)| {
            !APPLICATORS.contains(&keyword.as_str()) && !ANNOTATIONS.contains(&keyword.as_str())
        };
        if !entries(schema).any(is_assertion) {
            return Ok(Shape::default());
        }
        let patterns = entries(&schema["patternProperties"]).map(|(text, _)| text.as_str());
        let mut shape = Shape::single(0);
        let properties = values(&schema["properties"]).count();
        self.properties += properties;
        shape.counts_properties = has_any(schema, &["minProperties", "maxProperties"])
            && (properties == 0 || properties > values(&schema["required"]).count());
        for pattern in patterns.chain(schema["pattern"].as_str()) {
            self.greatest_expression = self.greatest_expression.max(of_expression(pattern));
            shape.bytes += pattern.len() as f64;
        }
        for name in values(&schema["required"]).filter_map(Value::as_str) {
            shape.bytes += (size_of::<String>() * 2 + name.len()) as f64;
        }
        let named = entries(&schema["properties"]).map(|(name, part)| (Some(name.as_str()), part));
        for (name, part) in named.chain(unnamed_parts(schema).map(|part| (None, part))) {
            shape.bytes += BYTES_PER_SUBSCHEMA + name.map_or(0, str::len) as f64;
            let part = self.shape(part, depth + 1)?;
            shape.parts.entry(name).or_default().add(&part, 1.0);
        }
        Ok(shape)
    }

    fn alternative(&mut self, schema: &'s Value, depth: usize) -> Fallible<Shape<'s>> {
        let shape = self.shape(schema, depth)?;
        Ok(if shape.bytes == 0.0 {
            Shape::single(0)
        } else {
            shape
        })
    }

    fn shape(&mut self, schema: &'s Value, depth: usize) -> Fallible<Shape<'s>> {
        limits::check(0);
        self.greatest_depth = self.greatest_depth.max(depth);
        let mut shape = self.own_shape(schema, depth)?;
        for (keyword, value) in entries(schema) {
            let mut other = Shape::default();
            match (keyword.as_str(), value) {
                ("$ref", Value::String(text)) => other = self.reference(text, depth)?,
                ("const", _) => other = literal(value),
                ("enum", _) => values(value).for_each(|one| other.add(&literal(one), 1.0)),
                ("anyOf" | "oneOf", _) => {
                    for one in values(value) {
                        other.add(&self.alternative(one, depth + 1)?, 1.0);
                    }
                }
                ("allOf", _) => {
                    for one in values(value) {
                        let one = self.shape(one, depth + 1)?;
                        other = self.intersect(&other, &one, 0)?;
                    }
                }
                _ => continue,
            }
            shape = match shape.bytes {
                0.0 => other,
                _ => self.intersect(&shape, &other, 0)?,
            };
        }
        Ok(shape)
    }
}

fn literal(value: &Value) -> Shape<'_> {
    let mut shape = Shape::single(value.as_str().map_or(0, str::len));
    let names: usize = entries(value).map(|(name, _)| 2 * name.len()).sum();
    shape.bytes += names as f64 + values(value).map(|part| literal(part).bytes).sum::<f64>();
    shape
}

pub fn of_schema(root: &Value) -> Fallible<Cost> {
    let mut estimator = Estimator {
        root,
        definitions: HashMap::new(),
        properties: 0,
        greatest_depth: 0,
        greatest_expression: Cost::default(),
    };
    let shape = estimator.shape(root, 0)?;
    let definitions = estimator.definitions.values().flatten();
    let bytes: f64 = definitions.chain([&shape]).map(Shape::total_bytes).sum();
    // An intersection holds both what it reads and what it writes. Only an overflow makes a NaN.
    let bytes = (2.0 * bytes).min(u32::MAX.into()) as usize;
    let stack = estimator.greatest_depth * STACK_BYTES_PER_LEVEL;
    let rules = estimator.properties * BYTES_PER_PROPERTY;
    let expression = estimator.greatest_expression;
    Ok(Cost {
        compiling: bytes.saturating_add(stack + rules + expression.compiling),
        ..expression
    })
}
