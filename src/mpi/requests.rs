//! The operations behind request and message handles.
//!
//! The MPI frees a request before we learn that it has completed. In between, another thread or a callback may
//! be given the same handle. So an operation that is still in its slot is moved aside, not overwritten, and a
//! completion takes the newest operation that was posted before its own call began.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::abi::Handle;
use super::communicator::Communicator;
use super::handle_map::HandleMap;
use crate::event::{Record, Ticks};

/// Operations whose completion went round us are never claimed, so only this many are kept aside for a handle.
const MOST_ASIDE: usize = 256;

pub struct Pending {
    /// As at the start. Its request is 0 while a persistent one is inactive.
    pub record: Record,
    pub outcome: Outcome,
    /// To turn the source of a wildcard receive into a world rank.
    pub communicator: Option<Arc<Communicator>>,
    pub posted: Ticks,
    pub persistent: bool,
    pub cancel_requested: bool,
}

impl Pending {
    #[inline(always)]
    pub fn new(record: Record, outcome: Outcome, posted: Ticks) -> Self {
        Self { record, outcome, communicator: None, posted, persistent: false, cancel_requested: false }
    }
}

/// Where the result of an operation is to be found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It was all booked at the start.
    Booked,
    /// A message, which the status describes.
    Message,
    /// A message that the arguments describe, as the status may not.
    Declared,
    /// A read, whose size is in the status.
    Read,
}

#[derive(Default)]
struct Slot {
    locked: AtomicBool,
    pending: UnsafeCell<Option<Pending>>,
}

// SAFETY: `with` is the only way to `pending`.
unsafe impl Sync for Slot {}

impl Slot {
    /// The flag is contended only in the race above, and needless unless threads call MPI at the same time.
    #[inline(always)]
    fn with<R>(&self, threaded: bool, work: impl FnOnce(&mut Option<Pending>) -> R) -> R {
        while threaded && self.locked.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        // SAFETY: the flag, or the program's own turn-taking, keeps other threads out.
        let result = work(unsafe { &mut *self.pending.get() });
        self.locked.store(false, Ordering::Release);
        result
    }
}

#[derive(Default)]
pub struct Table {
    slots: HandleMap<Slot>,
    aside: Mutex<FxHashMap<Handle, VecDeque<Pending>>>,
    any_aside: AtomicBool,
}

#[derive(Default)]
pub struct Requests {
    pub by_request: Table,
    /// Matched by a probe, and not yet received.
    pub by_message: Table,
    /// The id and the status of the operation that the program last saw done, and may free without a wait.
    pub seen_done: HandleMap<Mutex<(u64, [u64; 4])>>,
}

impl Table {
    /// The operation is made in its slot: copying one that has just been written stalls the processor.
    #[inline(always)]
    pub fn post(&self, threaded: bool, handle: Handle, make: impl FnOnce() -> Pending) {
        self.slots.slot(handle).with(
            threaded,
            #[inline(always)]
            |slot| {
                if slot.is_some() {
                    self.move_aside(handle, slot);
                }
                // SAFETY: the slot is empty, so nothing is leaked.
                unsafe { std::ptr::write(slot, Some(make())) };
            },
        );
    }

    #[cold]
    fn move_aside(&self, handle: Handle, slot: &mut Option<Pending>) {
        let mut aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = aside.entry(handle).or_default();
        if earlier.len() == MOST_ASIDE {
            earlier.pop_front();
        }
        earlier.extend(slot.take());
        self.any_aside.store(true, Ordering::Relaxed);
    }

    /// Lends `work` the operation that the handle stood for at `begin`. It stays if `work` returns true.
    #[inline(always)]
    pub fn visit(&self, threaded: bool, handle: Handle, begin: Ticks, work: impl FnOnce(&mut Pending) -> bool) {
        let Some(slot) = self.slots.get(handle) else { return };
        slot.with(
            threaded,
            #[inline(always)]
            |slot| {
                if self.any_aside.load(Ordering::Relaxed) {
                    self.bring_back(handle, begin, slot);
                }
                if slot.as_mut().is_some_and(|pending| !work(pending)) {
                    *slot = None;
                }
            },
        );
    }

    /// Puts the operation of that time in the slot, if it has been moved aside.
    #[cold]
    fn bring_back(&self, handle: Handle, begin: Ticks, slot: &mut Option<Pending>) {
        if slot.as_ref().is_none_or(|pending| pending.posted > begin)
            && let Some(earlier) = self.take_aside(handle, begin)
        {
            if slot.is_some() {
                self.move_aside(handle, slot);
            }
            *slot = Some(earlier);
        }
    }

    fn take_aside(&self, handle: Handle, begin: Ticks) -> Option<Pending> {
        let mut aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = aside.get_mut(&handle)?;
        let pending = earlier.remove(earlier.iter().rposition(|pending| pending.posted <= begin)?);
        if earlier.is_empty() {
            aside.remove(&handle);
        }
        self.any_aside.store(!aside.is_empty(), Ordering::Relaxed);
        pending
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Operation;

    fn post(table: &Table, handle: Handle, posted: Ticks) {
        let record = Record { request: posted, ..Record::new(Operation::Send, 0) };
        table.post(true, handle, || Pending::new(record, Outcome::Booked, posted));
    }

    fn complete(table: &Table, handle: Handle, begin: Ticks) -> Option<u64> {
        let mut request = None;
        table.visit(true, handle, begin, |pending| request.replace(pending.record.request).is_some());
        request
    }

    #[test]
    fn a_handle_reused_before_its_completion_is_booked_keeps_both() {
        for [first, second] in [[(15, 10), (25, 20)], [(25, 20), (15, 10)]] {
            let table = Table::default();
            post(&table, 1, 10);
            post(&table, 1, 20);
            assert_eq!(complete(&table, 1, first.0), Some(first.1));
            assert_eq!(complete(&table, 1, second.0), Some(second.1));
            assert_eq!(complete(&table, 1, 30), None);
        }
    }

    #[test]
    fn all_the_handles_of_a_long_wait_can_be_reused_at_once() {
        let table = Table::default();
        for time in [10, 20] {
            (1..2000).for_each(|handle| post(&table, handle, time));
        }
        assert!((1..2000).all(|handle| complete(&table, handle, 15) == Some(10)));
    }

    #[test]
    fn unseen_completions_take_bounded_memory() {
        let table = Table::default();
        (1..10_000).for_each(|time| post(&table, 1, time));
        assert_eq!(table.aside.lock().unwrap()[&1].len(), MOST_ASIDE);
        assert_eq!(complete(&table, 1, 20_000), Some(9_999));
    }
}
