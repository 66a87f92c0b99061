//! The communicators behind handles, and ids that all members arrive at with no message between them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::abi::Handle;
use super::communicator::Communicator;
use super::handle_map::HandleMap;
use super::library::Library;
use crate::event::{self, Ticks};

/// Holds a communicator, for its own handle or for that of a window on it.
#[derive(Default)]
pub struct Slot {
    current: AtomicPtr<Communicator>,
    /// It holds for calls that began before this: a communicator may be freed while a call is using it.
    until: AtomicU64,
    /// The current one, and the one before, which a call that is just ending may still be reading.
    owners: Mutex<[Option<Arc<Communicator>>; 2]>,
}

impl Slot {
    /// The communicator, for a call that began at `begin`.
    #[inline(always)]
    pub fn get(&self, begin: Ticks) -> Option<&Communicator> {
        // SAFETY: once `until` is set, `current` points into one of the owners.
        (begin < self.until.load(Ordering::Acquire)).then(|| unsafe { &*self.current.load(Ordering::Acquire) })
    }

    pub fn live(&self) -> Option<&Communicator> {
        self.get(Ticks::MAX - 1)
    }

    pub fn set(&self, communicator: Arc<Communicator>) -> &Communicator {
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        let pointer = Arc::as_ptr(&communicator);
        self.current.store(pointer.cast_mut(), Ordering::Release);
        self.until.store(Ticks::MAX, Ordering::Release);
        *owners = [Some(communicator), owners[0].take()];
        // SAFETY: the slot owns it.
        unsafe { &*pointer }
    }

    /// Whether a window or a wildcard receive is holding on to the communicator.
    pub fn is_shared(&self) -> bool {
        let owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        owners[0].as_ref().is_some_and(|owner| Arc::strong_count(owner) > 1)
    }

    /// Ends `communicator`'s hold on the slot, unless the MPI has given the handle to another by now.
    pub fn release(&self, communicator: &Communicator) {
        let _writing = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        if std::ptr::eq(self.current.load(Ordering::Relaxed), communicator) {
            self.until.store(event::now(), Ordering::Release);
        }
    }
}

/// Another owner for a communicator that a slot has given.
pub fn share(communicator: &Communicator) -> Arc<Communicator> {
    // SAFETY: every communicator that is lent out lives in an `Arc`.
    unsafe {
        Arc::increment_strong_count(communicator);
        Arc::from_raw(communicator)
    }
}

#[derive(Default)]
pub struct Communicators {
    pub by_handle: HandleMap<Slot>,
    pub by_window: HandleMap<Slot>,
    /// How many communicators with no parent each set of members has made.
    made_by: Mutex<HashMap<u64, u64>>,
}

/// Where a new communicator's id comes from.
#[derive(Clone, Copy)]
pub enum Origin {
    /// All members of the parent take part, in the same order: the parent's id, and which of its children this is.
    Child(u64, u64),
    /// The same, where the child has all of the parent's members.
    Duplicate(u64, u64),
    /// Only the members take part. Threads that do so at the same time use different tags.
    Members { tag: i32 },
    /// It is predefined, or was made out of our sight.
    Unseen,
}

impl Library {
    /// Gives the communicator its id, and its handle's slot.
    ///
    /// # Safety
    /// The communicator is live, or a duplicate on its way.
    pub unsafe fn adopt(&self, handle: Handle, mut communicator: Communicator, origin: Origin) -> &Communicator {
        // SAFETY: the caller's promise.
        let members = || unsafe { self.members_hash(&communicator) };
        communicator.info.id = match origin {
            Origin::Unseen if handle == self.abi.world => 0,
            Origin::Unseen if handle == self.abi.own => 1,
            Origin::Unseen => id([members()]),
            Origin::Child(parent, number) => id([parent, number, self.leaders_hash(&communicator)]),
            Origin::Duplicate(parent, number) => id([parent, number]),
            Origin::Members { tag } => {
                let key = hash([members(), tag as u64]);
                let mut made_by = self.communicators.made_by.lock().unwrap_or_else(PoisonError::into_inner);
                id([key, *made_by.entry(key).and_modify(|count| *count += 1).or_default()])
            }
        };
        self.communicators.by_handle.slot(handle).set(Arc::new(communicator))
    }

    /// The same on both sides of an intercommunicator.
    unsafe fn members_hash(&self, communicator: &Communicator) -> u64 {
        let side = |ranks: Vec<i32>| hash(ranks.into_iter().map(|rank| rank as u64));
        // SAFETY: the caller's promise.
        let local = communicator.is_inter().then(|| side(unsafe { communicator.local_members(self) }));
        side(communicator.all_peers(self)).wrapping_add(local.unwrap_or(0))
    }

    /// The children of one call have no member in common, so their first members tell them apart.
    fn leaders_hash(&self, communicator: &Communicator) -> u64 {
        let remote = communicator.is_inter().then(|| communicator.world_rank(self, 0));
        hash([communicator.info.leader as u64]).wrapping_add(remote.map_or(0, |leader| hash([leader as u64])))
    }
}

fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0x243f_6a88_85a3_08d3, |hash, word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// 48 bits, so that it survives JSON readers. Never that of the world or of self.
fn id<const N: usize>(words: [u64; N]) -> u64 {
    (hash(words) >> 16).max(2)
}
