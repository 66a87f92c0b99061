//! The sizes of datatypes.

use std::sync::atomic::{AtomicU64, Ordering};

use super::abi::Handle;
use super::handle_map::HandleMap;
use super::library::{Library, Query};
use crate::event::{self, Ticks};

#[derive(Default)]
struct Known {
    size: AtomicU64,
    /// It holds for calls that began before this: a type may be freed while a call is using it.
    until: AtomicU64,
}

#[derive(Default)]
pub struct Datatypes(HandleMap<Known>);

impl Library {
    /// # Safety
    /// A call that began at `begin` has accepted the type.
    #[inline(always)]
    pub unsafe fn type_size(&self, datatype: Handle, begin: Ticks) -> u64 {
        match self.datatypes.0.get(datatype) {
            Some(known) if begin < known.until.load(Ordering::Acquire) => known.size.load(Ordering::Relaxed),
            // SAFETY: the caller's promise.
            _ => unsafe { self.learn_type(datatype) },
        }
    }

    /// # Safety
    /// The type is live.
    #[cold]
    pub unsafe fn learn_type(&self, datatype: Handle) -> u64 {
        // SAFETY: the caller's promise.
        let size = unsafe { self.answer::<i64>(Query::Type_size_x, &[datatype]) }.unwrap_or(0).max(0) as u64;
        let known = self.datatypes.0.slot(datatype);
        known.size.store(size, Ordering::Relaxed);
        known.until.store(Ticks::MAX, Ordering::Release);
        size
    }

    pub fn forget_type(&self, datatype: Handle) {
        if let Some(known) = self.datatypes.0.get(datatype) {
            known.until.store(event::now(), Ordering::Release);
        }
    }
}
