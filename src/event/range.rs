//! A range that has begun.

use super::{Name, Ticks};

#[derive(Clone, Copy)]
pub struct Range {
    pub name: &'static Name,
    pub caller: Caller,
    pub begin: Ticks,
    /// The user's number on a marker.
    pub number: Option<i64>,
}

impl Range {
    #[inline(always)]
    pub fn of_call(name: &'static Name, caller: Caller, begin: Ticks) -> Self {
        Self { name, caller, begin, number: None }
    }
}

/// How the start of a range reaches the sinks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Now,
    /// After the fact: a poll is a range of its own only once it has succeeded.
    Late,
    /// A marker goes on, after being cut to let an enclosing call end. It is no new visit.
    Resumed,
}

/// The place on the stack from which a call was made: the address of a saved frame pointer, with the
/// return address above it. It tells calls apart, and shows which of them a `longjmp` has left.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller(usize);

impl Caller {
    /// For markers, which outlive the call that made them. It lies above every frame.
    pub const NONE: Self = Self(usize::MAX);

    #[inline(always)]
    pub fn at_frame_record(address: usize) -> Self {
        Self(address)
    }

    /// The caller's stack pointer before the call.
    #[inline(always)]
    pub fn stack_pointer(self) -> usize {
        self.0.wrapping_add(16)
    }

    /// The caller's frame pointer and the return address.
    ///
    /// # Safety
    /// It is not `NONE`, and the call has not returned: sinks may ask in `enter` and `polled`.
    #[inline(always)]
    pub unsafe fn frame_record(self) -> [usize; 2] {
        // SAFETY: the frame is live.
        unsafe { *(self.0 as *const [usize; 2]) }
    }
}
