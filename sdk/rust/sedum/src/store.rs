//! Downloading and keeping models.

use std::ffi::{OsStr, c_void};
use std::fmt;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sedum_sys as sys;
use serde::{Deserialize, Serialize};

use crate::callback::{self, Observer};
use crate::ffi::{self, Buffer, Handle};
use crate::{Object, Progress, Result, Transport, transport};

#[derive(Default)]
#[must_use]
pub struct StoreOptions {
    folder: PathBuf,
    endpoint: String,
    token: String,
    transport: Option<Box<dyn Transport>>,
}

impl StoreOptions {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// By default `$SEDUM_HOME`, or else `sedum/` in the XDG cache.
        folder: impl Into<PathBuf>;
        /// By default `$HF_ENDPOINT`, or else Hugging Face.
        endpoint: impl Into<String>;
        /// By default `$HF_TOKEN`.
        token: impl Into<String>;
    }

    /// Without one, and without the feature `ureq`, nothing is downloaded.
    pub fn transport(mut self, transport: impl Transport) -> Self {
        self.transport = Some(Box::new(transport));
        self
    }
}

/// It leaves out the token.
impl fmt::Debug for StoreOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("StoreOptions");
        fields
            .field("folder", &self.folder)
            .field("endpoint", &self.endpoint)
            .finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
#[must_use]
pub struct PullOptions<'a> {
    quant: String,
    threads: usize,
    on_progress: Observer<'a>,
}

impl<'a> PullOptions<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// `int3` to `int6`, `int8` or `f32`.
        quant: impl Into<String>;
        /// For converting.
        threads: usize;
        /// It is called on the pulling thread, also while the network is silent.
        on_progress: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StoredModel {
    pub name: String,
    pub quant: String,
    pub path: PathBuf,
    pub bytes: u64,
    /// False for a download that the next pull will go on with.
    pub complete: bool,
    #[serde(flatten)]
    pub extra: Object,
}

/// A folder of downloaded and converted models. Clones share it.
#[derive(Clone)]
pub struct Store {
    handle: Arc<Handle<sys::sedum_store>>,
    /// The engine holds its address, and uses that only inside calls on the handle.
    _transport: Option<Arc<Box<dyn Transport>>>,
}

impl Store {
    /// The store that the `sedum` command uses.
    pub fn open() -> Result<Self> {
        Self::open_with(StoreOptions::new())
    }

    pub fn open_with(options: StoreOptions) -> Result<Self> {
        let transport = transport::or_default(options.transport).map(Arc::new);
        let mut raw = sys::sedum_store_options {
            folder: ffi::path(&options.folder),
            endpoint: ffi::string(&options.endpoint),
            token: ffi::string(&options.token),
            ..Default::default()
        };
        if let Some(transport) = &transport {
            raw.transport = Some(perform);
            raw.transport_context = Arc::as_ptr(transport).cast_mut().cast();
        }
        // SAFETY: the strings outlive the call, and the transport the handle.
        let handle = unsafe { Handle::receive(|out| sys::sedum_store_open(&raw, out)) }?;
        Ok(Self { handle: Arc::new(handle), _transport: transport })
    }

    /// Gives the path of a `.sedum` file for a name from the [`catalogue`](crate::catalogue), a
    /// Hugging Face repository, a checkpoint folder or a GGUF file. What is not in the store yet is
    /// downloaded and converted, once.
    pub fn pull(&self, name: impl AsRef<OsStr>) -> Result<PathBuf> {
        self.pull_with(name, PullOptions::new())
    }

    pub fn pull_with(
        &self,
        name: impl AsRef<OsStr>,
        mut options: PullOptions<'_>,
    ) -> Result<PathBuf> {
        let name = ffi::path(Path::new(&name));
        let raw = sys::sedum_convert_options {
            quant: ffi::string(&options.quant),
            threads: options.threads,
            progress: Some(callback::report),
            progress_context: options.on_progress.context(),
            ..Default::default()
        };
        // SAFETY: the arguments outlive the call.
        let path = callback::resuming(|| unsafe {
            Buffer::receive(|out| sys::sedum_store_pull(self.handle.raw(), name, &raw, out))
        })?;
        Ok(OsStr::from_bytes(path.values()).into())
    }

    pub fn list(&self) -> Result<Vec<StoredModel>> {
        // SAFETY: the handle is live.
        unsafe { Buffer::receive(|out| sys::sedum_store_list(self.handle.raw(), out)) }?.parse()
    }

    /// Removes one precision of a model, or with `None` all that is stored under its name.
    pub fn remove(&self, name: impl AsRef<OsStr>, quant: Option<&str>) -> Result<()> {
        let (name, quant) = (ffi::path(Path::new(&name)), ffi::string(quant.unwrap_or_default()));
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::check(sys::sedum_store_remove(self.handle.raw(), name, quant)) }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Store").field(&self.handle).finish()
    }
}

unsafe extern "C" fn perform(
    context: *mut c_void,
    request: *const sys::sedum_http_request,
    response: *mut sys::sedum_http_response,
) {
    // SAFETY: the context is the transport of the store that this thread is pulling from.
    unsafe {
        let transport = &**context.cast::<Box<dyn Transport>>();
        transport::serve(transport, request, response, |run| callback::deferring_panic(run));
    }
}
