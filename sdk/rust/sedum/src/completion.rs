//! The result of a chat.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Object, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Completion {
    pub text: String,
    pub reasoning: Option<String>,
    /// Those that were finished.
    pub tool_calls: Vec<ToolCall>,
    pub finish_reason: FinishReason,
    /// Whether it was the context that set the length.
    pub context_full: bool,
    /// How many were left out to fit the context.
    pub dropped_messages: usize,
    /// The seed that repeats this reply. A cloud gives none.
    pub seed: Option<u64>,
    pub usage: Usage,
    pub timings: Timings,
    pub backend: String,
    pub route: Routing,
    /// Whether it answers a private conversation. The message that is made from it is then marked.
    pub private: bool,
    #[serde(flatten)]
    pub extra: Object,
}

impl Completion {
    /// The text as JSON, for a request that had a [`Format::Schema`](crate::Format::Schema).
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    #[serde(flatten)]
    pub extra: Object,
}

impl ToolCall {
    /// The arguments as a type of the app's own.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        T::deserialize(&self.arguments)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    #[default]
    Stop,
    ToolCalls,
    Length,
    Cancelled,
    ContentFilter,
    /// A cloud's own, or one that is newer than this crate.
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    pub prompt_tokens: u64,
    /// Those of the prompt that had been computed already.
    pub cached_tokens: u64,
    pub completion_tokens: u64,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Timings {
    pub first_token_ms: f64,
    pub prefill_ms: f64,
    /// In tokens a second, as is `decode_tps`.
    pub prefill_tps: f64,
    pub decode_tps: f64,
    #[serde(flatten)]
    pub extra: Object,
}

/// Where an answer came from, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Routing {
    pub served_by: ServedBy,
    /// Such as `confident`, `unsure` or `offline`.
    pub code: String,
    pub reason: String,
    /// The chance that the device's answer is good, if it was judged.
    pub confidence: Option<f64>,
    /// The cloud's.
    pub model: Option<String>,
    /// For [`Router::report`](crate::Router::report). Only an answer of the device's with a
    /// confidence has one.
    pub id: Option<String>,
    /// The body that left the device, with [`Request::show_sent`](crate::Request::show_sent).
    pub sent: Option<String>,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServedBy {
    #[default]
    Device,
    Cloud,
    /// Some of a transcript's segments came from each.
    Both,
    #[serde(untagged)]
    Other(String),
}
