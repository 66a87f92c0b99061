//! Reads x86-64 code to decide whether a function's first bytes can give way to a jump, and moves them.

mod avx512;
mod jumps;
mod prologue;

pub use avx512::uses_avx512;
pub(crate) use jumps::refuse_jump_targets;
pub use prologue::{JUMP_BYTES, MAX_MOVED_BYTES, Prologue, jump};

/// A decoder that starts amid an instruction falls into step well within this.
const RUN_UP_BYTES: u64 = 256;
