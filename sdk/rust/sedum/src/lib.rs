//! On-device chat, speech, vision and retrieval, through the Sedum engine.
//!
//! ```no_run
//! use sedum::{Message, Model, Request, Session, Store};
//!
//! let model = Model::open(Store::open()?.pull("smollm2:135m")?)?;
//! let request = Request::new([Message::user("What is the capital of France?")]);
//! for piece in Session::new(&model)?.chat(&request)?.text() {
//!     print!("{}", piece?);
//! }
//! # Ok::<(), sedum::Error>(())
//! ```
//!
//! - **Threads.** Calls block, and work is done on the thread that asks for it. Every handle is
//!   `Send + Sync + 'static` and keeps alive what it needs, so it can move to a worker.
//! - **Panics** never cross into the engine. One in a callback ends the job or refuses consent, and
//!   goes on from the call that led to it. On a router's own threads it fails the HTTP request.
//! - **Growth.** Results keep the keys that have no field in `extra`, events of later engines come
//!   as `Unknown`, and [`Request::set`] takes any key.

/// Builder methods, each of which sets the field of its own name.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $kind:ty;)+) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $kind) -> Self {
            self.$name = $name.into();
            self
        }
    )+};
}

/// Builder methods, each of which sets the JSON key of its own name.
macro_rules! json_setters {
    ($($(#[$doc:meta])* $name:ident: $kind:ty $(=> $convert:path)?;)+) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $kind) -> Self {
            self.set(stringify!($name), $($convert)?($name))
        }
    )+};
}

mod callback;
mod completion;
mod device;
mod embed;
mod error;
mod ffi;
mod image;
mod index;
mod message;
mod model;
mod passages;
mod reply;
mod request;
mod router;
mod session;
mod speech;
mod store;
mod stream;
mod transcript;
mod transport;
#[cfg(feature = "ureq")]
mod ureq_transport;

pub use callback::Progress;
pub use completion::{Completion, FinishReason, Routing, ServedBy, Timings, ToolCall, Usage};
pub use device::{
    CatalogueEntry, Device, Memory, catalogue, device, set_memory_ceiling, trim_memory, version,
};
pub use embed::{EmbedOptions, Embeddings};
pub use error::{Error, ErrorKind, Result};
pub use image::{Image, PixelFormat, Pixels};
pub use index::{AddOptions, Index, IndexOptions, SearchMode, SearchOptions};
pub use message::Message;
pub use model::{Model, ModelInfo, ModelOptions, Token, TokenizeOptions};
pub use passages::{AddReport, Document, Grounded, IndexInfo, Passage, RemoveReport, Skipped};
pub use reply::{Event, Logprob, Reply, Restart, ToolCallPiece};
pub use request::{Format, Request, Route, Tool, ToolChoice};
pub use router::{
    CalibrationState, HandOff, PrepareOptions, RefitOptions, Router, RouterInfo, RouterOptions,
};
pub use session::{Session, SessionOptions};
pub use speech::{Listener, Recording, SpeechOptions};
pub use store::{PullOptions, Store, StoreOptions, StoredModel};
pub use stream::CancelHandle;
pub use transcript::{
    Partial, Segment, SpeechEvent, SpeechProgress, TimeRange, Transcript, Transcription, Word,
};
pub use transport::{HttpRequest, HttpResponse, Transport};
#[cfg(feature = "ureq")]
pub use ureq_transport::UreqTransport;

#[doc(no_inline)]
pub use serde_json::{Value, json};

/// A JSON object.
pub type Object = serde_json::Map<String, Value>;
