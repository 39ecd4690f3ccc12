//! Closes the objects whose schemas list their properties and do not speak of others. JSON Schema
//! would allow any other key, and a small model then writes `phone` where `phone_number` was meant.
//!
//! Where several schemas apply to one value, as in an `allOf`, closing one would forbid the keys of
//! the rest. So the schema that joins them is closed, with the keys of them all.

use std::collections::{HashMap, HashSet};
use std::ptr;

use serde_json::Value;

use super::{Address, entries, has_any, in_place, reach, subschemas, unnamed_parts, values};

const OF_OTHER_KEYS: [&str; 5] = [
    "additionalProperties",
    "patternProperties",
    "minProperties",
    "const",
    "enum",
];

/// Whether each of its branches stands alone, as those of a bare `anyOf` or `$ref` do.
fn only_branches(schema: &Value) -> bool {
    let is_there = |keyword: &&&str| schema.get(keyword).is_some();
    let choices = ["$ref", "anyOf", "oneOf"].iter().filter(is_there).count();
    choices + values(&schema["allOf"]).count() == 1
        && !has_any(schema, &["properties", "required", "items", "prefixItems"])
        && !has_any(schema, &OF_OTHER_KEYS)
}

#[derive(Default)]
struct Planner<'s> {
    closings: HashMap<Address, Vec<&'s str>>,
    /// Schemas that apply to a value together with others, and so must stay open.
    joined: Vec<&'s Value>,
    /// Schemas that must stay open along with everything inside them.
    overlapping: Vec<&'s Value>,
}

impl<'s> Planner<'s> {
    /// Plans for a schema that is the only one for its value, and returns such schemas inside it.
    fn visit(&mut self, root: &'s Value, schema: &'s Value) -> Vec<&'s Value> {
        if only_branches(schema) {
            return in_place(root, schema).collect();
        }
        let members = reach(vec![schema], |member| in_place(root, member));
        self.joined.extend(&members[1..]);

        let properties = || members.iter().flat_map(|&one| entries(&one["properties"]));
        let is_open = members.iter().any(|one| has_any(one, &OF_OTHER_KEYS));
        if !is_open && properties().next().is_some() {
            let required = members.iter().flat_map(|&one| values(&one["required"]));
            let names = properties().map(|(name, _)| name.as_str());
            let names = names.chain(required.filter_map(Value::as_str));
            self.closings.insert(schema, names.collect());
        }

        let mut mentions = HashMap::<&str, usize>::new();
        for (name, _) in properties() {
            *mentions.entry(name).or_default() += 1;
        }
        let unnamed: Vec<_> = members.iter().flat_map(|one| unnamed_parts(one)).collect();
        let has_parts =
            |one: &&&Value| one.get("properties").is_some() || unnamed_parts(one).next().is_some();
        let may_overlap = members.iter().filter(has_parts).count() > 1 && !unnamed.is_empty()
            || !mentions.is_empty() && schema.get("patternProperties").is_some();
        let named = properties().map(|(name, part)| (part, mentions[name.as_str()] > 1));
        let mut alone = Vec::new();
        for (part, overlaps) in named.chain(unnamed.into_iter().map(|part| (part, false))) {
            match overlaps || may_overlap {
                true => self.overlapping.push(part),
                false => alone.push(part),
            }
        }
        alone
    }
}

/// The schemas to close, each with the keys that it allows.
pub fn plan(root: &Value) -> HashMap<Address, Vec<&str>> {
    let mut planner = Planner::default();
    reach(vec![root], |schema| planner.visit(root, schema));
    let inside = reach(planner.overlapping, |schema| subschemas(root, schema));
    let open = planner.joined.into_iter().chain(inside);
    let open: HashSet<Address> = open.map(ptr::from_ref).collect();
    planner.closings.retain(|schema, _| !open.contains(schema));
    planner.closings
}

pub fn close(schema: &mut Value, names: &[&str]) {
    // If `properties` is malformed, llguidance says so.
    if schema.get("properties").is_some_and(|own| !own.is_object()) {
        return;
    }
    for &name in names {
        if schema["properties"].get(name).is_none() {
            schema["properties"][name] = true.into();
        }
    }
    schema["additionalProperties"] = false.into();
}
