//! What boon calls back while it validates. Its only extension is a `format`, so formats are used
//! to bound its work, and to judge the two keywords that it cannot:
//!
//! - `pattern`, since its expressions have no look-around and no bound on their size;
//! - `multipleOf`, since it divides in binary, where 0.07 is not a multiple of 0.01.
//!
//! A format is a bare function of the value. So a rule is numbered, and is named by an `allOf` of
//! one format for each digit of its number, and then of `APPLY`.

use std::cell::{Cell, RefCell};

use boon::{Compiler, Format};
use fancy_regex::{CompileError, Regex, RegexBuilder};
use serde_json::{Value, json};

use crate::ffi::Fallible;
use crate::limits::{self, Exceeded};

/// The format of every subschema, so that the limits are checked at each step.
pub const STEP: &str = "step";
pub const APPLY: &str = "apply";

const BACKTRACK_LIMIT: usize = 1_000_000;
/// An expression is compiled forwards and backwards, and each has a builder and scratch.
const COPIES_OF_AN_EXPRESSION: usize = 8;

pub struct Pattern {
    source: String,
    regex: Option<Regex>,
}

impl Pattern {
    pub fn new(source: &str) -> Self {
        Pattern {
            source: source.into(),
            regex: None,
        }
    }

    fn compile(&self) -> Fallible<Regex> {
        // Each look-around, and each part between two, becomes an expression of its own.
        let count = |opening| self.source.matches(opening).count();
        let parts = 1 + 2 * (count("(?=") + count("(?!") + count("(?<=") + count("(?<!"));
        let size = limits::memory_left() / COPIES_OF_AN_EXPRESSION / parts;
        // As in ECMAScript and in the grammar, \d and \w are ASCII.
        let built = RegexBuilder::new(&llguidance::regex_to_lark(&self.source, "dw"))
            .backtrack_limit(BACKTRACK_LIMIT)
            .delegate_size_limit(size)
            .delegate_dfa_size_limit(size)
            .build();
        if let Err(fancy_regex::Error::CompileError(error)) = &built
            && matches!(&**error, CompileError::InnerError(inner) if inner.size_limit().is_some())
        {
            limits::stop(Exceeded::Memory(None));
        }
        Ok(built?)
    }

    pub fn matches(&mut self, text: &str) -> Fallible<bool> {
        limits::check(0);
        let mut search = || {
            let regex = match self.regex.take() {
                Some(regex) => regex,
                None => self.compile()?,
            };
            Fallible::Ok(self.regex.insert(regex).is_match(text)?)
        };
        search().map_err(|error| format!("the pattern {:?}: {error}", self.source).into())
    }
}

pub enum Rule {
    Pattern(Pattern),
    MultipleOf(f64),
}

impl Rule {
    /// Returns what is wrong with the value, if anything is.
    fn find_fault(&mut self, value: &Value) -> Fallible<Option<String>> {
        Ok(match (self, value) {
            (Rule::Pattern(pattern), Value::String(text)) => (!pattern.matches(text)?)
                .then(|| format!("the text does not match the pattern {:?}", pattern.source)),
            (Rule::MultipleOf(step), Value::Number(number)) => {
                let is_multiple = match number.as_i128() {
                    Some(whole) if step.fract() == 0.0 => whole % (*step as i128) == 0,
                    _ => {
                        // The two numbers and their quotient have each been rounded once.
                        let quotient = number.as_f64().unwrap_or(f64::NAN) / *step;
                        (quotient - quotient.round()).abs() <= 2.0 * f64::EPSILON * quotient.abs()
                    }
                };
                (!is_multiple).then(|| format!("{number} is not a multiple of {step}"))
            }
            _ => None,
        })
    }
}

// These last for one validation, which has a thread of its own.
thread_local! {
    static RULES: RefCell<Vec<Rule>> = const { RefCell::new(Vec::new()) };
    static NUMBER: Cell<usize> = const { Cell::new(0) };
    static FAILURE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Returns the subschemas that apply the rule, if they are consecutive in an `allOf`.
pub fn add(rule: Rule) -> Vec<Value> {
    let number = RULES.with_borrow(Vec::len).to_string();
    RULES.with_borrow_mut(|rules| rules.push(rule));
    let digits = number.chars().map(|digit| json!({"format": digit}));
    digits.chain([json!({"format": APPLY})]).collect()
}

/// Fails if a rule could not be applied, and then the validator's verdict means nothing.
pub fn take_failure() -> Fallible<()> {
    FAILURE.take().map_or(Ok(()), |reason| Err(reason.into()))
}

fn step(_: &Value) -> Fallible<()> {
    limits::check(0);
    Ok(())
}

fn digit<const DIGIT: usize>(_: &Value) -> Fallible<()> {
    NUMBER.set(NUMBER.get() * 10 + DIGIT);
    Ok(())
}

fn apply(value: &Value) -> Fallible<()> {
    match RULES.with_borrow_mut(|rules| rules[NUMBER.take()].find_fault(value)) {
        Ok(Some(fault)) => return Err(fault.into()),
        Ok(None) => {}
        Err(error) => FAILURE.set(Some(error.to_string())),
    }
    Ok(())
}

pub fn register(compiler: &mut Compiler) {
    let mut add = |name, func| compiler.register_format(Format { name, func });
    add(STEP, step);
    add(APPLY, apply);
    add("0", digit::<0>);
    add("1", digit::<1>);
    add("2", digit::<2>);
    add("3", digit::<3>);
    add("4", digit::<4>);
    add("5", digit::<5>);
    add("6", digit::<6>);
    add("7", digit::<7>);
    add("8", digit::<8>);
    add("9", digit::<9>);
}
