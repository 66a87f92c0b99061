//! A range that has begun.

use super::{Name, Ticks};
use crate::sources::functions::behind_return_stub;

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
///
/// A tail call is made from the same place as the function that makes it. The address's low bits keep such calls
/// in order: all set for a traced function, one less for each tail call, and none for any other source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller(usize);

impl Caller {
    /// For markers, which outlive the call that made them. It lies above every frame.
    pub const NONE: Self = Self(usize::MAX);

    #[inline(always)]
    pub fn at_frame_record(address: usize) -> Self {
        Self(address)
    }

    const TAIL_BITS: usize = 7;

    /// The first traced function that is called from the same place.
    #[inline(always)]
    pub fn outermost(self) -> Self {
        Self(self.0 | Self::TAIL_BITS)
    }

    /// For a traced function that this call jumps to. Beyond a few, each takes the place of the one before.
    pub fn after_tail_call(self) -> Self {
        Self(self.0 - usize::from(self.0 & Self::TAIL_BITS > 1))
    }

    /// The stack grows down, so a call that was made from no higher up has been left by a `longjmp`,
    /// unless it has jumped to this one.
    ///
    /// # Safety
    /// As for [`Caller::frame_record`].
    pub(super) unsafe fn shows_end_of(self, earlier: Self) -> bool {
        // SAFETY: the frame is live.
        let is_tail_call = || behind_return_stub(unsafe { (*self.address())[1] }).is_some();
        earlier <= self || earlier <= self.outermost() && !is_tail_call()
    }

    #[inline(always)]
    fn address(self) -> *const [usize; 2] {
        (self.0 & !Self::TAIL_BITS) as _
    }

    /// The caller's stack pointer before the call.
    #[inline(always)]
    pub fn stack_pointer(self) -> usize {
        (self.address() as usize).wrapping_add(16)
    }

    /// The caller's frame pointer and the return address.
    ///
    /// # Safety
    /// It is not `NONE`, and the call has not returned: sinks may ask in `enter` and `polled`.
    #[inline(always)]
    pub unsafe fn frame_record(self) -> [usize; 2] {
        // SAFETY: the frame is live.
        let [frame_pointer, return_address] = unsafe { *self.address() };
        [frame_pointer, behind_return_stub(return_address).unwrap_or(return_address)]
    }
}
