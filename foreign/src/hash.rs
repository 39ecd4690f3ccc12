//! The digests that model hubs publish: SHA-256 for large files, and Git's SHA-1 for small ones.

use std::ffi::c_int;

use sha2::Digest;

use crate::ffi::{free_handle, into_handle, slice};

pub enum Hasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

#[unsafe(no_mangle)]
extern "C" fn sedum_foreign_hasher_new(bits: c_int) -> *mut Hasher {
    match bits {
        160 => into_handle(Hasher::Sha1(Digest::new())),
        256 => into_handle(Hasher::Sha256(Digest::new())),
        _ => std::ptr::null_mut(),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_hasher_update(
    hasher: &mut Hasher,
    data: *const u8,
    size: usize,
) {
    let bytes = unsafe { slice(data, size) };
    match hasher {
        Hasher::Sha1(state) => state.update(bytes),
        Hasher::Sha256(state) => state.update(bytes),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_hasher_digest(hasher: &Hasher, out: *mut u8) -> usize {
    let digest: &[u8] = match hasher {
        Hasher::Sha1(state) => &state.clone().finalize(),
        Hasher::Sha256(state) => &state.clone().finalize(),
    };
    unsafe { out.copy_from_nonoverlapping(digest.as_ptr(), digest.len()) };
    digest.len()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sedum_foreign_hasher_free(hasher: *mut Hasher) {
    unsafe { free_handle(hasher) }
}
