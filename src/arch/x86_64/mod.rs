//! x86-64, with the System V calling convention.

pub mod hooks;
mod trampolines;

use std::arch::asm;

pub use trampolines::REGISTER_ARGS;

pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;
pub const DWARF_FRAME_POINTER: u16 = 6;
pub const DWARF_STACK_POINTER: u16 = 7;

pub const RELOCATION_WORD: u32 = 1;
pub const RELOCATION_GLOBAL_DATA: u32 = 6;
pub const RELOCATION_JUMP_SLOT: u32 = 7;

#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Right within a factor of two: good for thresholds, never for figures.
#[inline(always)]
pub fn rough_ticks_per_microsecond() -> u64 {
    2500
}

/// This thread's words, zero at first.
#[inline(always)]
pub fn thread_words() -> *mut [usize; super::THREAD_WORDS] {
    let words;
    // SAFETY: it only computes an address. It is not `pure`, as a user-level thread may move between two uses.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + mpinvtx_thread_words@GOTTPOFF]",
            out(reg) words,
            options(nostack, nomem),
        );
    }
    words
}

/// The address in a saved return address.
#[inline(always)]
pub fn without_signature(saved: usize) -> usize {
    saved
}

/// While it lives, floating-point traps are off; when it goes, the program's traps and flags are back.
pub struct QuietFloats(u32);

impl QuietFloats {
    #[inline]
    pub fn begin() -> Self {
        const ALL_MASKED: u32 = 0x1f80;
        let mut saved = 0u32;
        // SAFETY: both operands are valid words, and the new state is the one that Rust assumes.
        unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut saved, in(reg) &ALL_MASKED, options(nostack)) };
        Self(saved)
    }
}

impl Drop for QuietFloats {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it restores what `begin` read.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0, options(nostack)) };
    }
}
