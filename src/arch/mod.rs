//! All that depends on the processor.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// How many detours a process can have.
pub const THUNKS: usize = 8192;
pub const THUNK_BYTES: usize = 16;

/// The size of each thread's block of [`thread_words`].
pub const THREAD_WORDS: usize = 8;
