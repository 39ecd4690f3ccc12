//! Compiles a template, and weaves checks into its instructions. MiniJinja's own fuel counts work
//! and not memory, so any amount that lets a long conversation through lets a string take
//! gigabytes. It has no other hook, and so this uses its unstable interface, at a pinned version.

use std::collections::BTreeSet;

use minijinja::machinery::{CodeGenerator, Instruction, Instructions, Token, parse, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Error, ErrorKind, Value};

use super::budget::Reserver;
use super::checks::Check;

/// The parser and the compiler recurse once for each operator of an expression, and each `elif`.
const MAX_CHAIN: usize = 400;

/// Bounds the work of comparing two namespaces, which are never weighed as a whole.
const MAX_ASSIGNED_ATTRIBUTES: usize = 200;

/// A token's node in the syntax tree, and its instructions with and without checks.
const BYTES_PER_TOKEN: usize = 256;

/// A global whose value is 1.
pub const ONE: &str = "__one";

const NAME: &str = "template";

fn syntax() -> Result<SyntaxConfig, Error> {
    SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()
}

/// Checks that compiling cannot overflow the stack, and reserves its memory. The result has every
/// `a * b` as `a * __one * b`, since the compiler would work out `[0] * 10**8 ~ ''` unchecked.
pub fn prepare(source: &str, reserver: Reserver) -> Result<String, Error> {
    let mut prepared = String::new();
    let mut copied = 0;
    let mut tokens = 0;
    let mut operators = 0;
    // For each `if` that is open, the `elif`s that lead to it and that it has had.
    let mut branches = vec![0];
    let mut previous = Token::BlockEnd;
    // A syntax error ends this, and is left for the parser to report.
    for (token, span) in tokenize(source, false, syntax()?).map_while(Result::ok) {
        let open = branches.len() - 1;
        match (&previous, &token) {
            (Token::BlockStart, Token::Ident("if")) => branches.push(branches[open]),
            (Token::BlockStart, Token::Ident("elif")) => branches[open] += 1,
            (Token::BlockStart, Token::Ident("endif")) => branches.truncate(open.max(1)),
            (_, Token::BlockStart | Token::VariableStart) => operators = 0,
            (_, Token::Ident("and" | "if" | "in" | "is" | "not" | "or")) => operators += 1,
            (_, Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_)) => {}
            (_, Token::Comma | Token::Colon | Token::Assign) => {}
            (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => {}
            _ => operators += 1,
        }
        // After a bracket or a comma, a star unpacks arguments.
        if matches!(token, Token::Mul) && !matches!(previous, Token::ParenOpen | Token::Comma) {
            let start = span.start_offset as usize;
            prepared.extend([&source[copied..start], "* ", ONE, " "]);
            copied = start;
            operators += 1;
            tokens += 4;
        }
        if operators + branches[branches.len() - 1] > MAX_CHAIN {
            let line = span.start_line;
            let reason = format!("it chains operators past the recursion limit (line {line})");
            return Err(Error::new(ErrorKind::SyntaxError, reason));
        }
        tokens += 1;
        previous = token;
    }
    reserver.reserve(tokens * BYTES_PER_TOKEN)?;
    Ok(prepared + &source[copied..])
}

/// An instruction's jump target, if it has one.
fn target<'a>(instruction: &'a mut Instruction) -> Option<&'a mut u32> {
    use Instruction::*;
    match instruction {
        Iterate(place)
        | Jump(place)
        | JumpIfFalse(place)
        | JumpIfFalseOrPop(place)
        | JumpIfTrueOrPop(place)
        | BuildMacro(_, place, _) => Some(place),
        _ => None,
    }
}

struct Weaver<'source> {
    woven: Instructions<'source>,
    length: u32,
    line: u16,
}

impl<'source> Weaver<'source> {
    fn add(&mut self, instruction: Instruction<'source>) {
        self.length = self.woven.add_with_line(instruction, self.line) + 1;
    }

    fn check(&mut self, check: Check, arguments: Option<u16>) {
        self.add(Instruction::ApplyFilter(
            check.name(),
            arguments,
            check as u8,
        ));
    }

    fn check_budget(&mut self) {
        self.check(Check::Budget, Some(0));
        self.add(Instruction::DiscardTop);
    }

    /// Gives `check` the top `count` values and `name`. With no count, it is on top of the stack.
    fn check_named(&mut self, check: Check, name: &str, count: Option<usize>) {
        self.add(Instruction::LoadConst(name.into()));
        if let Some(count) = count {
            self.add(Instruction::LoadConst((count + 1).into()));
        } else {
            self.add(Instruction::Swap);
            self.add(Instruction::LoadConst(1.into()));
            self.add(Instruction::Add);
        }
        self.check(check, None);
    }

    /// Leaves the stack as it was.
    fn check_operands(&mut self, operator: &str, count: Option<usize>) {
        self.check_named(Check::Operands, operator, count);
        self.add(Instruction::UnpackLists(1));
        if count.is_some() {
            self.add(Instruction::DiscardTop);
        }
    }

    /// `constant` is the last operand, if that is known. The match names every instruction, so that
    /// a new one in MiniJinja cannot go unchecked.
    fn weave(&mut self, instruction: Instruction<'source>, constant: Option<&Value>) {
        use Instruction::*;
        let is_short = constant.is_some_and(|value| {
            value.as_object().is_none() && value.as_str().is_none_or(|text| text.len() <= 256)
        });
        let is_number = constant.is_some_and(Value::is_number);
        let (operands, result) = match instruction {
            ApplyFilter(name, count, _) => {
                return self.check_named(Check::Filter, name, count.map(usize::from));
            }
            CallMethod(name, count) => {
                return self.check_named(Check::Method, name, count.map(usize::from));
            }
            Iterate(_) => {
                self.check_budget();
                (None, None)
            }
            SetAttr(_) => {
                self.add(Swap);
                self.check(Check::Stored, Some(1));
                self.add(Swap);
                (None, None)
            }
            // Real templates spend their time in these, which take a few steps whatever they get.
            Add if is_number => (None, None),
            GetItem if is_short && !is_number => (None, None),
            Eq | Ne | Gt | Gte | Lt | Lte if is_short => (None, None),
            PerformTest(
                "boolean" | "defined" | "false" | "iterable" | "mapping" | "none" | "number"
                | "sequence" | "string" | "true" | "undefined",
                ..,
            ) => (None, None),

            Add => (Some(("+", Some(2))), Some(Check::Made)),
            Mul => (Some(("*", Some(2))), Some(Check::Made)),
            StringConcat => (Some(("~", Some(2))), None),
            In | CompareAndPreserve(_) => (Some(("in", Some(2))), None),
            PerformTest("in", count, _) => (Some(("in", count.map(usize::from))), None),
            Slice => (Some(("[:]", Some(4))), Some(Check::Sliced)),
            BuildMap(pairs) => (Some(("{}", Some(2 * pairs))), None),
            MergeKwargs(count) => (Some(("{}", Some(count))), None),
            UnpackList(_) => (Some(("unpack", Some(1))), None),
            UnpackLists(count) => (Some(("unpack", Some(count))), None),
            BuildList(_) | BuildTuple(_) => (None, Some(Check::Made)),
            Eq | Ne | Gt | Gte | Lt | Lte | GetItem | PerformTest(..) | CallFunction(..)
            | CallObject(_) | FastRecurse | EndCapture => (None, Some(Check::Budget)),

            // The formatter checks what is emitted.
            Emit | EmitRaw(_) | StoreLocal(_) | Lookup(_) | GetAttr(_) | LoadConst(_)
            | BuildKwargs(_) | Sub | Div | IntDiv | Rem | Pow | Neg | Not | PushLoop(_)
            | PushWith | PushDidNotIterate | PopFrame | PopLoopFrame | Jump(_) | JumpIfFalse(_)
            | JumpIfFalseOrPop(_) | JumpIfTrueOrPop(_) | PushAutoEscape | PopAutoEscape
            | BeginCapture(_) | DupTop | DiscardTop | Swap | BuildMacro(..) | Return
            | IsUndefined | Enclose(_) | GetClosure => (None, None),
        };
        if let Some((operator, count)) = operands {
            self.check_operands(operator, count);
        }
        self.add(instruction);
        match result {
            Some(Check::Budget) => self.check_budget(),
            Some(check) => self.check(check, Some(1)),
            None => {}
        }
    }
}

/// `source` is what `prepare` gave.
pub fn compile(source: &str) -> Result<Instructions<'_>, Error> {
    let mut generator = CodeGenerator::new(NAME, source);
    generator.compile_stmt(&parse(source, NAME, syntax()?)?);
    let (plain, _) = generator.finish();
    let instructions = || (0..).map_while(|place| Some((place, plain.get(place)?.clone())));

    let mut targets = BTreeSet::new();
    let mut attributes = BTreeSet::new();
    for (_, mut instruction) in instructions() {
        targets.extend(target(&mut instruction).copied());
        if let Instruction::SetAttr(name) = instruction {
            attributes.insert(name);
        }
    }
    if attributes.len() > MAX_ASSIGNED_ATTRIBUTES {
        let reason = format!("it assigns to more than {MAX_ASSIGNED_ATTRIBUTES} attributes");
        return Err(Error::new(ErrorKind::SyntaxError, reason));
    }

    let mut weaver = Weaver {
        woven: Instructions::new(NAME, source),
        length: 0,
        line: 0,
    };
    let mut new_places = Vec::new();
    for (place, instruction) in instructions() {
        let constant = match plain.get(place.wrapping_sub(1)) {
            Some(Instruction::LoadConst(value)) if !targets.contains(&place) => Some(value),
            _ => None,
        };
        new_places.push(weaver.length);
        weaver.line = plain.get_line(place).unwrap_or_default() as u16;
        weaver.weave(instruction, constant);
    }
    new_places.push(weaver.length);
    for place in 0..weaver.length {
        if let Some(target) = weaver.woven.get_mut(place).and_then(target) {
            *target = new_places[*target as usize];
        }
    }
    Ok(weaver.woven)
}
