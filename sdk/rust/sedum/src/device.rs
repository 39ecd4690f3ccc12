//! The device, its memory, and the models that have short names.

use sedum_sys as sys;
use serde::{Deserialize, Serialize};

use crate::ffi::{self, Buffer};
use crate::{Object, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    pub processor: String,
    pub kernels: String,
    pub available_kernels: Vec<String>,
    /// How many a model uses by default.
    pub threads: usize,
    pub memory: Memory,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Memory {
    /// Resident in this process and its own, which the system cannot drop.
    pub private_bytes: u64,
    /// Resident and backed by files, which the system can take back.
    pub mapped_bytes: u64,
    pub peak_bytes: u64,
    /// The part of the private bytes that sessions hold.
    pub state_bytes: u64,
    /// Zero if there is no ceiling.
    pub ceiling_bytes: u64,
    pub device_bytes: u64,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CatalogueEntry {
    /// What to give [`Store::pull`](crate::Store::pull).
    pub name: String,
    pub repository: String,
    /// `chat`, `speech` or `embed`.
    pub task: String,
    pub parameters: u64,
    pub file_bytes: u64,
    pub memory_bytes: u64,
    pub licence: String,
    /// Whether downloading it needs a token.
    pub gated: bool,
    pub run_on_real_weights: bool,
    pub takes_images: bool,
    /// Whether this device has the memory for it.
    pub fits: bool,
    #[serde(flatten)]
    pub extra: Object,
}

/// The engine's version, which may be later than this crate's.
pub fn version() -> String {
    // SAFETY: the string is static.
    unsafe { ffi::text(sys::sedum_version()) }.into_owned()
}

pub fn device() -> Result<Device> {
    // SAFETY: it takes only the place for its result.
    unsafe { Buffer::receive(|out| sys::sedum_device_describe(out)) }?.parse()
}

pub fn catalogue() -> Result<Vec<CatalogueEntry>> {
    // SAFETY: it takes only the place for its result.
    unsafe { Buffer::receive(|out| sys::sedum_catalogue_describe(out)) }?.parse()
}

/// Bounds the resident memory of all models and sessions together, in bytes. Weights that do not
/// fit are read from their files as they are needed, which changes no result.
pub fn set_memory_ceiling(bytes: Option<u64>) -> Result<()> {
    // SAFETY: it takes no pointer.
    unsafe { ffi::check(sys::sedum_memory_set_ceiling(bytes.unwrap_or(0))) }
}

/// For the system's low-memory warning: frees all but the sessions' own state, and never waits.
pub fn trim_memory() {
    // SAFETY: it takes no pointer.
    unsafe { sys::sedum_memory_trim() }
}
