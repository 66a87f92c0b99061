//! Reads x86-64 code to decide whether a function's first bytes can give way to a jump, and moves them.

mod jumps;
mod prologue;

pub(crate) use jumps::refuse_jump_targets;
pub use prologue::{JUMP_BYTES, MAX_MOVED_BYTES, Prologue, jump};
