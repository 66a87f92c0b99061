//! The one path that every event takes, on the thread that caused it.
//!
//! A source calls [`with_thread`], and tells the [`Thread`] what happened. The thread keeps the ranges
//! nested and hands them to the sinks. No floating point is used here, as the program may trap on it.

mod fold;
mod name;
mod range;
mod record;
mod registry;
mod thread;

pub use fold::Fold;
pub use name::{Group, Kind, Name};
pub use range::{Caller, Range, Start};
pub use record::{CommunicatorInfo, Operation, Record};
pub(crate) use registry::prepare;
pub use registry::{flush_all, has_had_events, is_interrupted, untraced, visit_others, with_thread};
pub use thread::Thread;

pub use crate::arch::ticks as now;

/// A reading of the processor's counter.
pub type Ticks = u64;

/// About this many microseconds: good for thresholds, never for figures.
#[inline(always)]
pub fn roughly(microseconds: u64) -> Ticks {
    microseconds * crate::arch::rough_ticks_per_microsecond()
}

/// Marks a branch as seldom taken. Behind a few even branches the compiler takes the usual path for cold, and stops
/// inlining it.
#[cold]
#[inline(always)]
pub fn rarely() {}

/// Why sinks are asked to pass on what they hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// The thread or the process may end without another chance.
    Now,
    /// The process is exiting. Events may still come from later destructors, but no other flush will.
    Last,
}
