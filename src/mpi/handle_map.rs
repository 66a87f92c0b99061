//! A map from MPI handles to slots, which is read with no lock.
//!
//! Slots never move or go away. An MPI reuses its handles, so their number follows the most that were live.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::abi::Handle;

struct Entry<T> {
    handle: AtomicUsize,
    /// Null while the entry is free.
    slot: AtomicPtr<T>,
}

/// At most half full, with a power of two of entries.
struct Table<T> {
    entries: Box<[Entry<T>]>,
}

pub struct HandleMap<T> {
    /// Outgrown tables are kept, as a reader may still be in one. Together they are smaller than this one.
    table: AtomicPtr<Table<T>>,
    /// The number of slots. Its holder may write.
    count: Mutex<usize>,
}

impl<T> Table<T> {
    fn new(size: usize) -> *mut Self {
        let free = |_| Entry { handle: AtomicUsize::new(0), slot: AtomicPtr::default() };
        Box::into_raw(Box::new(Self { entries: (0..size).map(free).collect() }))
    }

    /// The handle's entry and slot, or the free entry that it would take and null.
    #[inline(always)]
    fn find(&self, handle: Handle) -> (&Entry<T>, *mut T) {
        let mut position = handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        loop {
            // SAFETY: the length is a power of two, so the mask keeps the index below it.
            let entry = unsafe { self.entries.get_unchecked(position & (self.entries.len() - 1)) };
            let slot = entry.slot.load(Ordering::Acquire);
            if slot.is_null() || entry.handle.load(Ordering::Relaxed) == handle {
                return (entry, slot);
            }
            position += 1;
        }
    }

    fn put(&self, handle: Handle, slot: *mut T) {
        let (entry, _) = self.find(handle);
        entry.handle.store(handle, Ordering::Relaxed);
        entry.slot.store(slot, Ordering::Release);
    }
}

impl<T> Default for HandleMap<T> {
    fn default() -> Self {
        Self { table: AtomicPtr::new(Table::new(64)), count: Mutex::new(0) }
    }
}

impl<T: Default + Sync> HandleMap<T> {
    #[inline(always)]
    fn table(&self) -> &Table<T> {
        // SAFETY: no table is ever freed.
        unsafe { &*self.table.load(Ordering::Acquire) }
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        // SAFETY: no slot is ever freed.
        unsafe { self.table().find(handle).1.as_ref() }
    }

    /// The handle's slot, made at its first use.
    #[inline(always)]
    pub fn slot(&self, handle: Handle) -> &T {
        self.get(handle).unwrap_or_else(|| self.insert(handle))
    }

    #[cold]
    fn insert(&self, handle: Handle) -> &T {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = self.get(handle) {
            return slot;
        }
        *count += 1;
        let entries = &self.table().entries;
        if *count * 2 > entries.len() {
            let larger = Table::new(entries.len() * 2);
            for entry in entries.iter().filter(|entry| !entry.slot.load(Ordering::Relaxed).is_null()) {
                // SAFETY: it was just made.
                unsafe { &*larger }.put(entry.handle.load(Ordering::Relaxed), entry.slot.load(Ordering::Relaxed));
            }
            self.table.store(larger, Ordering::Release);
        }
        let slot = Box::into_raw(Box::default());
        self.table().put(handle, slot);
        // SAFETY: no slot is ever freed.
        unsafe { &*slot }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_agree_on_every_slot_while_it_grows() {
        let map = HandleMap::<AtomicUsize>::default();
        let handles = || (0..20_000).map(|index| index * 128);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| handles().for_each(|handle| _ = map.slot(handle).fetch_add(handle, Ordering::Relaxed)));
            }
        });
        assert!(handles().all(|handle| map.get(handle).unwrap().load(Ordering::Relaxed) == 4 * handle));
        assert!(map.get(1).is_none());
    }
}
