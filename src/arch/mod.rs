//! All that depends on the processor.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// How many detours a process can have.
pub const THUNKS: usize = 8192;
pub const THUNK_BYTES: usize = 16;

/// The size of each thread's block of [`thread_words`].
pub const THREAD_WORDS: usize = 8;

// `thread_local!` in a shared library costs a call to `__tls_get_addr`; the initial-exec model costs two loads.
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl mpinvtx_thread_words",
    ".hidden mpinvtx_thread_words",
    "mpinvtx_thread_words: .zero {bytes}",
    ".popsection",
    bytes = const THREAD_WORDS * 8,
);

// Thunk `i` jumps to the entry of detour `i`. Both entries lay the register arguments below a frame record, so
// that they form one array with the stack arguments, and call `handler(&data, arguments)`.
unsafe extern "C" {
    /// Calls the handler, and returns what it returns.
    #[link_name = "mpinvtx_around"]
    pub fn around_entry();
    /// Calls the handler, then jumps to the address that it returns, with the caller's registers and stack.
    #[link_name = "mpinvtx_before"]
    pub fn before_entry();
    #[link_name = "mpinvtx_thunks"]
    pub fn thunks();
}
