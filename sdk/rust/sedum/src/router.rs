//! Handing requests to a cloud when the device is unlikely to answer them well.

use std::ffi::c_void;
use std::fmt;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sedum_sys as sys;
use serde::{Deserialize, Serialize};

use crate::callback::{self, Observer};
use crate::ffi::{self, Buffer, Handle};
use crate::{Error, ErrorKind, Model, Object, Progress, Result, Transport, Value, transport};

/// A request that is about to leave the device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HandOff {
    pub url: String,
    /// Such as `unsure` or `too_long`.
    pub code: String,
    pub reason: String,
    pub confidence: Option<f64>,
    /// The very body that would be sent. For speech, the fields that go with the sound.
    pub body: Value,
    #[serde(flatten)]
    pub extra: Object,
}

type Consent = dyn Fn(&HandOff) -> bool + Send + Sync;

#[must_use]
pub struct RouterOptions {
    url: String,
    model: String,
    api_key: String,
    speech_model: String,
    folder: PathBuf,
    budget_tokens: Option<u64>,
    timeout: Duration,
    deadline: Duration,
    redact: bool,
    transport: Option<Box<dyn Transport>>,
    consent: Option<Box<Consent>>,
}

impl RouterOptions {
    /// The URL of an OpenAI-compatible API, and the name of a model there.
    pub fn new(url: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            model: model.into(),
            api_key: String::new(),
            speech_model: String::new(),
            folder: PathBuf::new(),
            budget_tokens: None,
            timeout: Duration::ZERO,
            deadline: Duration::ZERO,
            redact: true,
            transport: None,
            consent: None,
        }
    }

    setters! {
        api_key: impl Into<String>;
        /// Without one, no sound ever leaves.
        speech_model: impl Into<String>;
        /// Where calibrations are kept. By default, as for a store.
        folder: impl Into<PathBuf>;
        /// The most that the router may use, in and out. By default there is no limit, and with
        /// zero nothing is sent.
        budget_tokens: u64;
        /// Of silence from the cloud. The default is 20 seconds.
        timeout: Duration;
        /// For the cloud to start an answer, over all attempts. The default is 45 seconds, or 5
        /// minutes while the cloud shows signs of life.
        deadline: Duration;
        /// Whether to hide personal data and secrets, as it does by default.
        redact: bool;
    }

    /// It is needed only without the feature `ureq`.
    pub fn transport(mut self, transport: impl Transport) -> Self {
        self.transport = Some(Box::new(transport));
        self
    }

    /// Asked before each hand-off, on the thread that reads the reply. Without it, all are allowed.
    pub fn consent(mut self, allows: impl Fn(&HandOff) -> bool + Send + Sync + 'static) -> Self {
        self.consent = Some(Box::new(allows));
        self
    }
}

/// It leaves out the key.
impl fmt::Debug for RouterOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("RouterOptions");
        fields.field("url", &self.url).field("model", &self.model).finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
#[must_use]
pub struct PrepareOptions<'a> {
    calibration: PathBuf,
    background: Option<bool>,
    on_progress: Observer<'a>,
}

impl<'a> PrepareOptions<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// A file from `sedum calibrate`.
        calibration: impl Into<PathBuf>;
        /// Whether to go on from a provisional probe to the real calibration, as by default.
        background: bool;
        on_progress: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;
    }
}

#[derive(Debug, Default)]
#[must_use]
pub struct RefitOptions<'a> {
    on_progress: Observer<'a>,
}

impl<'a> RefitOptions<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        on_progress: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;
    }
}

/// How far a model's calibration has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CalibrationState {
    /// The model's identity.
    pub model: String,
    /// Until it is, replies have no confidence.
    pub ready: bool,
    /// From 0 to 1.
    pub progress: f64,
    /// What holds it up.
    pub problem: Option<String>,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RouterInfo {
    pub host: String,
    pub model: String,
    pub speech_model: String,
    pub redacts: bool,
    pub used_tokens: u64,
    pub budget_tokens: u64,
    /// What now keeps requests on the device: `no_cloud`, `offline`, `budget` or `cloud_down`.
    pub obstacle: Option<String>,
    /// One for each model that the router has been prepared for.
    pub calibrations: Vec<CalibrationState>,
    #[serde(flatten)]
    pub extra: Object,
}

/// For [`Session::chat_routed`](crate::Session::chat_routed) and for speech. Without one, nothing
/// ever leaves the device. Clones share it, and its replies keep it alive.
#[derive(Clone, Debug)]
pub struct Router(Arc<Handle<sys::sedum_router>>);

impl Router {
    pub fn new(options: RouterOptions) -> Result<Self> {
        let transport = transport::or_default(options.transport).ok_or_else(|| {
            let message = "a router needs a transport; give it one, or turn on the feature `ureq`";
            Error::new(ErrorKind::InvalidArgument, message)
        })?;
        let callbacks = Box::new(Callbacks { transport, consent: options.consent });
        let raw = sys::sedum_router_options {
            url: ffi::string(&options.url),
            model: ffi::string(&options.model),
            api_key: ffi::string(&options.api_key),
            speech_model: ffi::string(&options.speech_model),
            folder: ffi::path(&options.folder),
            budget_tokens: options.budget_tokens.unwrap_or(0),
            timeout_seconds: options.timeout.as_secs_f64(),
            deadline_seconds: options.deadline.as_secs_f64(),
            flags: ffi::flag(!options.redact, sys::SEDUM_ROUTER_NO_REDACTION)
                | ffi::flag(options.budget_tokens.is_some(), sys::SEDUM_ROUTER_HAS_BUDGET),
            transport: Some(perform),
            consent: if callbacks.consent.is_some() { Some(ask) } else { None },
            dispose: Some(dispose),
            context: Box::into_raw(callbacks).cast(),
            ..Default::default()
        };
        // SAFETY: the strings outlive the call. The engine owns the context, even if it fails.
        let handle = unsafe { Handle::receive(|out| sys::sedum_router_create(&raw, out)) }?;
        Ok(Self(Arc::new(handle)))
    }

    /// A router that only gives replies a confidence. It needs no transport.
    pub fn without_cloud() -> Result<Self> {
        Self::without_cloud_in("")
    }

    /// The same, with its calibrations in `folder` and not in the store's.
    pub fn without_cloud_in(folder: impl AsRef<Path>) -> Result<Self> {
        let raw = sys::sedum_router_options {
            folder: ffi::path(folder.as_ref()),
            flags: sys::SEDUM_ROUTER_NO_CLOUD,
            ..Default::default()
        };
        // SAFETY: the folder outlives the call.
        let handle = unsafe { Handle::receive(|out| sys::sedum_router_create(&raw, out)) }?;
        Ok(Self(Arc::new(handle)))
    }

    /// Readies the router to judge a model's replies. If the model has no calibration, this waits
    /// some seconds for a provisional probe, and the real one is fitted in the background. Until
    /// that is ready, a reply's confidence is `None`.
    pub fn prepare(&self, model: &Model) -> Result<()> {
        self.prepare_with(model, PrepareOptions::new())
    }

    pub fn prepare_with(&self, model: &Model, mut options: PrepareOptions<'_>) -> Result<()> {
        let raw = sys::sedum_prepare_options {
            calibration: ffi::path(&options.calibration),
            progress: Some(callback::report),
            progress_context: options.on_progress.context(),
            flags: ffi::flag(options.background == Some(false), sys::SEDUM_PREPARE_NO_BACKGROUND),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        callback::resuming(|| unsafe {
            ffi::check(sys::sedum_router_prepare(self.raw(), model.raw(), &raw))
        })
    }

    /// Says whether the device's answer was right, by the [`id`](crate::Routing::id) of a recent
    /// reply's route.
    pub fn report(&self, id: &str, right: bool) -> Result<()> {
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::check(sys::sedum_router_report(self.raw(), ffi::string(id), right.into())) }
    }

    /// Corrects the model's calibration by its reports, and gives their number.
    pub fn refit(&self, model: &Model) -> Result<usize> {
        self.refit_with(model, RefitOptions::new())
    }

    pub fn refit_with(&self, model: &Model, mut options: RefitOptions<'_>) -> Result<usize> {
        #[derive(Deserialize)]
        struct Refitted {
            reports: usize,
        }

        let raw = sys::sedum_prepare_options {
            progress: Some(callback::report),
            progress_context: options.on_progress.context(),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        let result = callback::resuming(|| unsafe {
            Buffer::receive(|out| sys::sedum_router_refit(self.raw(), model.raw(), &raw, out))
        })?;
        Ok(result.parse::<Refitted>()?.reports)
    }

    /// For the system's word on the network. A router starts out online.
    pub fn set_online(&self, online: bool) {
        // SAFETY: the handle is live.
        unsafe { sys::sedum_router_set_online(self.raw(), online.into()) }
    }

    pub fn describe(&self) -> Result<RouterInfo> {
        // SAFETY: the handle is live.
        unsafe { Buffer::receive(|out| sys::sedum_router_describe(self.raw(), out)) }?.parse()
    }

    pub(crate) fn raw(&self) -> *mut sys::sedum_router {
        self.0.raw()
    }
}

struct Callbacks {
    transport: Box<dyn Transport>,
    consent: Option<Box<Consent>>,
}

unsafe extern "C" fn perform(
    context: *mut c_void,
    request: *const sys::sedum_http_request,
    response: *mut sys::sedum_http_response,
) {
    // SAFETY: the context lasts until `dispose`, and the rest is the engine's own.
    unsafe {
        let transport = &*(*context.cast::<Callbacks>()).transport;
        transport::serve(transport, request, response, |run| callback::swallowing_panic(run));
    }
}

/// Anything but a plain yes keeps the request on the device.
unsafe extern "C" fn ask(context: *mut c_void, question: sys::sedum_string) -> i32 {
    // SAFETY: the context lasts until `dispose`, and the question for this call.
    let (callbacks, question) = unsafe { (&*context.cast::<Callbacks>(), ffi::text(question)) };
    let (Some(allows), Ok(hand_off)) = (&callbacks.consent, ffi::parse(&question)) else {
        return 0;
    };
    i32::from(callback::deferring_panic(|| allows(&hand_off)) == Some(true))
}

unsafe extern "C" fn dispose(context: *mut c_void) {
    // SAFETY: the engine calls this once, after its last use of the box.
    let callbacks = unsafe { Box::from_raw(context.cast::<Callbacks>()) };
    callback::swallowing_panic(|| drop(callbacks));
}
