//! Requests, with their tools and formats. Only the engine judges what is in them.

use serde::{Deserialize, Serialize};

use crate::{Image, Message, Object, Value, json};

/// A whole conversation, and how to answer it. It serialises as the engine's JSON, which is in the
/// shape of OpenAI's. What is not set follows the model's own defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
#[must_use]
pub struct Request {
    json: Object,
    /// The JSON only names them.
    #[serde(skip)]
    pub(crate) images: Vec<Image>,
}

impl Request {
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        let mut request = Self::default().set("messages", json!([]));
        messages.into_iter().for_each(|message| request.push(message));
        request
    }

    /// Text to continue, with no chat template.
    pub fn raw(prompt: impl Into<String>) -> Self {
        Self::default().set("prompt", prompt.into())
    }

    /// Adds a turn: a [`Message`], or a reference to the last [`Completion`](crate::Completion).
    pub fn push(&mut self, message: impl Into<Message>) {
        let Message { json, images } = message.into();
        self.images.extend(images);
        match self.json.entry("messages").or_insert(Value::Null) {
            Value::Array(messages) => messages.push(json.into()),
            other => *other = Value::from_iter([json]),
        }
    }

    /// Copies of its turns, with their marks and images.
    pub fn messages(&self) -> Vec<Message> {
        let turns = self.get("messages").and_then(Value::as_array).into_iter().flatten();
        let objects = turns.filter_map(Value::as_object);
        objects.map(|json| Message { json: json.clone(), images: self.images.clone() }).collect()
    }

    json_setters! {
        max_tokens: usize;
        /// Zero takes the best token.
        temperature: f64 => number;
        top_k: usize;
        top_p: f64 => number;
        min_p: f64 => number;
        repetition_penalty: f64 => number;
        presence_penalty: f64 => number;
        frequency_penalty: f64 => number;
        seed: u64;
        /// The answer ends before the first of these.
        stop: impl IntoIterator<Item: Into<String>> => strings;
        /// Goes on past the model's stop tokens.
        ignore_eos: bool;
        /// Asks for [`Event::Logprobs`](crate::Event::Logprobs), each with this many rivals.
        top_logprobs: usize;
        response_format: Format;
        tools: impl IntoIterator<Item = Tool> => Value::from_iter;
        tool_choice: ToolChoice;
        parallel_tool_calls: bool;
        route: Route;
        /// Keeps the request on the device, and makes its reply private.
        private: bool;
        /// Lets a router void an answer, with [`Event::Restart`](crate::Event::Restart).
        restart: bool;
        /// Puts the body that left the device in [`Routing::sent`](crate::Routing::sent).
        show_sent: bool;
        /// Cached state is reused only by requests that have the same key.
        prompt_cache_key: &str;
        /// The name of a LoRA adapter that was added to the model.
        adapter: &str;
        /// Such as `none`, `low` or `high`.
        reasoning_effort: &str;
    }

    /// Sets any key, such as `truncation`, `chat_template_kwargs` or one of a later engine.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.json.insert(key.into(), value.into());
        self
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.json.get(key)
    }

    pub(crate) fn to_json(&self) -> String {
        to_json(&self.json)
    }
}

pub fn to_json(object: &Object) -> String {
    serde_json::to_string(object).expect("JSON values can always be written")
}

/// JSON has no NaN or infinity, and to the engine null means the default. It refuses text.
pub fn number(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}

fn strings(texts: impl IntoIterator<Item: Into<String>>) -> Value {
    texts.into_iter().map(Into::<String>::into).collect()
}

/// What the answer must be.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Format {
    JsonObject,
    /// JSON that fits this JSON Schema.
    Schema(Value),
    /// A whole match, in the syntax of the `regex` crate.
    Regex(String),
    /// A sentence of a grammar in llguidance's Lark.
    Grammar(String),
}

impl From<Format> for Value {
    fn from(format: Format) -> Self {
        match format {
            Format::JsonObject => json!({"type": "json_object"}),
            Format::Schema(schema) => {
                json!({"type": "json_schema", "json_schema": {"schema": schema}})
            }
            Format::Regex(regex) => json!({"type": "regex", "regex": regex}),
            Format::Grammar(grammar) => json!({"type": "grammar", "grammar": grammar}),
        }
    }
}

/// A function that the model may ask the app to call.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool(Value);

impl Tool {
    /// `parameters` is the JSON Schema of an object.
    pub fn new(name: &str, description: &str, parameters: impl Into<Value>) -> Self {
        Self(json!({"name": name, "description": description, "parameters": parameters.into()}))
    }
}

impl From<Tool> for Value {
    fn from(tool: Tool) -> Self {
        json!({"type": "function", "function": tool.0})
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    Auto,
    None,
    Required,
    Named(String),
}

impl From<ToolChoice> for Value {
    fn from(choice: ToolChoice) -> Self {
        match choice {
            ToolChoice::Auto => "auto".into(),
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Named(name) => json!({"type": "function", "function": {"name": name}}),
        }
    }
}

/// Where a router should have a request answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    Auto,
    Local,
    Cloud,
}

impl From<Route> for Value {
    fn from(route: Route) -> Self {
        Self::from(match route {
            Route::Auto => "auto",
            Route::Local => "local",
            Route::Cloud => "cloud",
        })
    }
}
