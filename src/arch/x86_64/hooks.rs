//! The Rust side of hooks.s: stubs that lead into it, and the table of return addresses.

use std::arch::{asm, global_asm, is_x86_feature_detected};
use std::mem::offset_of;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::sources::functions::calls::{Hook, entered, returned, unwinding};
use crate::sources::functions::throttle::{COUNTER_BITS, Counter};

const STUB_BITS: u32 = 16;
const STUBS: usize = 1 << STUB_BITS;
const STUB_BYTES: usize = 16;
const MAX_PROBES: usize = 64;

/// Where each return stub goes on to. An entry never changes once it is set, so that no thread, coroutine or
/// unwinder needs any other state to find its way back.
static RETURN_ADDRESSES: [AtomicUsize; STUBS] = [const { AtomicUsize::new(0) }; STUBS];
static LEAVE: AtomicUsize = AtomicUsize::new(0);

global_asm!(
    include_str!("../functions.s"),
    include_str!("hooks.s"),
    BODY = const offset_of!(Hook, body),
    COUNTERS = const offset_of!(Hook, counters),
    COUNTER_BITS = const COUNTER_BITS,
    COUNTER_BYTES = const size_of::<Counter>(),
    STUBS = const STUBS,
    STATE = sym crate::process::STATE,
    LEAVE = sym LEAVE,
    RETURN_ADDRESSES = sym RETURN_ADDRESSES,
    entered = sym entered,
    returned = sym returned,
    unwinding = sym unwinding,
);

unsafe extern "C" {
    fn mpinvtx_enter_sse();
    fn mpinvtx_leave_sse();
    fn mpinvtx_enter_avx();
    fn mpinvtx_leave_avx();
    fn mpinvtx_enter_avx512_low();
    fn mpinvtx_leave_avx512_low();
    fn mpinvtx_enter_avx512f();
    fn mpinvtx_leave_avx512f();
    fn mpinvtx_enter_avx512bw();
    fn mpinvtx_leave_avx512bw();
    fn mpinvtx_traced_call();
}

/// `mov rax, SYS_rt_sigreturn; syscall`: the code in libc that a signal handler returns to.
pub const SIGNAL_RETURN: &[u8] = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";

/// Bytes of [`Trampoline::entry_stub`], and the offset of its first instruction.
pub const ENTRY_STUB_BYTES: usize = 28;
pub const ENTRY_STUB_START: usize = 16;

/// The way into a traced function, which saves the registers that its callers may need.
#[derive(Clone, Copy)]
pub struct Trampoline(unsafe extern "C" fn());

impl Trampoline {
    /// Saving the registers that AVX-512 adds makes a call a third dearer, so it is done only if `callers_use_them`.
    pub fn new(callers_use_them: impl FnOnce() -> bool) -> Self {
        let has_avx512 = is_x86_feature_detected!("avx512f");
        let saves_all = !has_avx512 || callers_use_them();
        let [enter, leave]: [unsafe extern "C" fn(); 2] = if !saves_all {
            [mpinvtx_enter_avx512_low, mpinvtx_leave_avx512_low]
        } else if is_x86_feature_detected!("avx512bw") {
            [mpinvtx_enter_avx512bw, mpinvtx_leave_avx512bw]
        } else if has_avx512 {
            [mpinvtx_enter_avx512f, mpinvtx_leave_avx512f]
        } else if is_x86_feature_detected!("avx") {
            [mpinvtx_enter_avx, mpinvtx_leave_avx]
        } else {
            [mpinvtx_enter_sse, mpinvtx_leave_sse]
        };
        // All functions share the way out.
        let _ = LEAVE.fetch_update(Relaxed, Relaxed, |old| (saves_all || old == 0).then_some(leave as usize));
        Self(enter)
    }

    /// Code for any address that sends a call through `hook`.
    pub fn entry_stub(self, hook: &'static Hook) -> Vec<u8> {
        let words = [std::ptr::from_ref(hook) as usize, self.0 as usize].map(usize::to_le_bytes);
        // push [the first word]; jmp [the second]
        [words.as_flattened(), b"\xff\x35\xea\xff\xff\xff", b"\xff\x25\xec\xff\xff\xff"].concat()
    }
}

/// The stub that calls a function and then returns to `address`. None if there are too many call sites.
#[inline]
pub fn return_stub(address: usize) -> Option<usize> {
    let first = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - STUB_BITS);
    let index = (first..first + MAX_PROBES).map(|index| index % STUBS).find(|&index| {
        let entry = &RETURN_ADDRESSES[index];
        match entry.load(Relaxed) {
            0 => entry.compare_exchange(0, address, Relaxed, Relaxed).map_or_else(|won| won == address, |_| true),
            held => held == address,
        }
    })?;
    Some(mpinvtx_traced_call as *const () as usize + index * STUB_BYTES)
}

/// If `address` is in a return stub, the address that the stub stands in for.
#[inline]
pub fn behind_return_stub(address: usize) -> Option<usize> {
    let index = address.wrapping_sub(mpinvtx_traced_call as *const () as usize) / STUB_BYTES;
    RETURN_ADDRESSES.get(index).map(|entry| entry.load(Relaxed))
}

/// Whether the processor checks return addresses against a second stack. Where it does not, `rdssp` does nothing.
pub fn has_shadow_stack() -> bool {
    let mut pointer = 0usize;
    // SAFETY: it only reads a register.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer != 0
}
