//! llguidance, over a vocabulary of single bytes. Sedum asks it about the few tokens that a model
//! is likely to pick, so it needs no trie of the model's own vocabulary.

use std::sync::Arc;
use std::thread;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};

use crate::boundary::Fallible;

/// llguidance keeps the byte 0xFF, which is never in UTF-8, to mark special tokens.
const END: u8 = 0xFF;

/// Compiling recurses along chains of rules and properties, so it gets a stack that grows with the
/// source. Only the pages that are reached take memory.
const STACK_FOR_EACH_BYTE: usize = 2048;
const LEAST_STACK: usize = 1 << 20;

pub struct Grammar(Matcher);

fn factory() -> Fallible<ParserFactory> {
    let mut words: Vec<_> = (0..END).map(|byte| vec![byte]).collect();
    words.push(b"\xFFend".to_vec());
    let trie = TokTrie::from(&TokRxInfo::new(256, END.into()), &words);
    let bytes: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
    let mut factory = ParserFactory::new(&bytes, InferenceCapabilities::default(), &[])?;
    let limits = factory.quiet().limits_mut();
    limits.verbose_errors = false;
    limits.step_lexer_fuel = 2_000_000; // A step here also tries out many tokens.
    limits.precompute_large_lexemes = false;
    Ok(factory)
}

fn tokens_of(bytes: &[u8]) -> Vec<u32> {
    bytes.iter().map(|&byte| byte.into()).collect()
}

fn plainly(error: impl ToString) -> String {
    error
        .to_string()
        .replace("<non-verbose/>", "")
        .trim_end()
        .into()
}

impl Grammar {
    pub fn compile(kind: &str, source: &str) -> Fallible<Self> {
        let factory = factory()?;
        let compile = || factory.create_parser(TopLevelGrammar::from_tagged_str(kind, source)?);
        let builder =
            thread::Builder::new().stack_size(LEAST_STACK + STACK_FOR_EACH_BYTE * source.len());
        let joined =
            thread::scope(|scope| Fallible::Ok(builder.spawn_scoped(scope, compile)?.join()))?;
        let parser = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Grammar(Matcher::new(Ok(parser))))
    }

    pub fn copy(&self) -> Self {
        Grammar(self.0.clone())
    }

    pub fn allows(&mut self, bytes: &[u8]) -> bool {
        !bytes.contains(&END) && self.0.validate_tokens(&tokens_of(bytes)).ok() == Some(bytes.len())
    }

    pub fn take(&mut self, bytes: &[u8]) -> Fallible<()> {
        Ok(self.0.consume_tokens(&tokens_of(bytes)).map_err(plainly)?)
    }

    /// The bytes that may come next, as a set of bits, with `END` if the text may end here.
    pub fn next(&mut self) -> Fallible<Vec<u8>> {
        let words = self.0.compute_mask_or_eos().map_err(plainly)?;
        Ok(words.as_slice()[..8]
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect())
    }
}
