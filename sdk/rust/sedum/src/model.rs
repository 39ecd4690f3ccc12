//! Opening a model, slowing it down, and its tokenizer.

use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sedum_sys as sys;
use serde::{Deserialize, Serialize};

use crate::ffi::{self, Buffer, Handle};
use crate::{Object, Result};

pub type Token = i32;

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelOptions {
    backend: String,
    threads: usize,
    cache_folder: PathBuf,
}

impl ModelOptions {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// `auto` (the default), `measure`, `cpu`, `npu`, `vulkan` or `reference`.
        backend: impl Into<String>;
        /// By default, one for each big core that the process may use.
        threads: usize;
        /// For accelerators' measurements and compiled graphs. By default, in the store's folder.
        cache_folder: impl Into<PathBuf>;
    }

    fn raw(&self) -> sys::sedum_model_options {
        sys::sedum_model_options {
            backend: ffi::string(&self.backend),
            threads: self.threads,
            cache_folder: ffi::path(&self.cache_folder),
            ..Default::default()
        }
    }
}

#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TokenizeOptions {
    add_special: bool,
    plain: bool,
}

impl TokenizeOptions {
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Adds what the model puts around raw text, such as BOS.
        add_special: bool;
        /// Text that spells a control token stays text.
        plain: bool;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelInfo {
    /// `chat`, `speech`, `embed` or `draft`.
    pub task: String,
    pub takes_images: bool,
    pub takes_sound: bool,
    pub family: String,
    pub parameters: u64,
    pub vocabulary_size: usize,
    pub context_length: usize,
    pub quant: String,
    pub file_bytes: u64,
    pub backend: String,
    pub threads: usize,
    /// Of an embedding model's vectors.
    pub dimensions: Option<usize>,
    /// Its memory needs, sampling defaults and so on.
    #[serde(flatten)]
    pub extra: Object,
}

/// An open `.sedum` file. Clones share it.
#[derive(Clone, Debug)]
pub struct Model(Arc<Handle<sys::sedum_model>>);

impl Model {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, ModelOptions::new())
    }

    pub fn open_with(path: impl AsRef<Path>, options: ModelOptions) -> Result<Self> {
        let (path, raw) = (ffi::path(path.as_ref()), options.raw());
        // SAFETY: the arguments outlive the call.
        let handle = unsafe { Handle::receive(|out| sys::sedum_model_open(path, &raw, out)) }?;
        Ok(Self(Arc::new(handle)))
    }

    /// Opens a model that lies inside another file, such as an APK. The offset must be a multiple
    /// of 4, and a length of zero means the rest. The file can be closed afterwards.
    pub fn open_range(
        file: impl AsFd,
        offset: u64,
        length: u64,
        options: ModelOptions,
    ) -> Result<Self> {
        let (descriptor, raw) = (file.as_fd().as_raw_fd(), options.raw());
        // SAFETY: the file and the options outlive the call.
        let handle = unsafe {
            Handle::receive(|out| {
                sys::sedum_model_open_range(descriptor, offset, length, &raw, out)
            })
        }?;
        Ok(Self(Arc::new(handle)))
    }

    pub fn describe(&self) -> Result<ModelInfo> {
        // SAFETY: the handle is live.
        unsafe { Buffer::receive(|out| sys::sedum_model_describe(self.raw(), out)) }?.parse()
    }

    /// Reads the whole file and checks every checksum.
    pub fn verify(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { ffi::check(sys::sedum_model_verify(self.raw())) }
    }

    /// Reads a LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`.
    pub fn add_adapter(&self, name: &str, folder: impl AsRef<Path>) -> Result<()> {
        let (name, folder) = (ffi::string(name), ffi::path(folder.as_ref()));
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::check(sys::sedum_model_add_adapter(self.raw(), name, folder)) }
    }

    pub fn remove_adapter(&self, name: &str) -> Result<()> {
        // SAFETY: the arguments outlive the call.
        unsafe { ffi::check(sys::sedum_model_remove_adapter(self.raw(), ffi::string(name))) }
    }

    /// A smaller model with the same tokenizer, which speeds replies up and never changes them.
    pub fn set_draft(&self, draft: Option<&Model>) -> Result<()> {
        let draft = draft.map_or(std::ptr::null_mut(), Model::raw);
        // SAFETY: both handles are live.
        unsafe { ffi::check(sys::sedum_model_set_draft(self.raw(), draft)) }
    }

    /// Makes calls that compute with the model sleep where they are. Its replies can still be
    /// cancelled. Pauses do not nest, and dropping the last clone resumes the model.
    pub fn pause(&self) {
        // SAFETY: the handle is live.
        unsafe { sys::sedum_model_pause(self.raw()) }
    }

    pub fn resume(&self) {
        // SAFETY: the handle is live.
        unsafe { sys::sedum_model_resume(self.raw()) }
    }

    /// Uses fewer threads than the model was opened with, or with `None` all of them again.
    pub fn set_threads(&self, threads: Option<usize>) {
        // SAFETY: the handle is live.
        unsafe { sys::sedum_model_set_threads(self.raw(), threads.unwrap_or(0)) }
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<Token>> {
        self.tokenize_with(text, TokenizeOptions::new())
    }

    pub fn tokenize_with(&self, text: &str, options: TokenizeOptions) -> Result<Vec<Token>> {
        let flags = ffi::flag(options.add_special, sys::SEDUM_TOKENIZE_ADD_SPECIAL)
            | ffi::flag(options.plain, sys::SEDUM_TOKENIZE_PLAIN);
        // SAFETY: the arguments outlive the call.
        let tokens = unsafe {
            Buffer::receive(|out| {
                sys::sedum_model_tokenize(self.raw(), ffi::string(text), flags, out)
            })
        }?;
        Ok(tokens.values().to_vec())
    }

    /// The tokens' bytes, which are not valid UTF-8 if they end inside a character.
    pub fn detokenize(&self, tokens: &[Token]) -> Result<Vec<u8>> {
        // SAFETY: the arguments outlive the call.
        let text = unsafe {
            Buffer::receive(|out| {
                sys::sedum_model_detokenize(self.raw(), tokens.as_ptr(), tokens.len(), out)
            })
        }?;
        Ok(text.values().to_vec())
    }

    pub(crate) fn raw(&self) -> *mut sys::sedum_model {
        self.0.raw()
    }
}
