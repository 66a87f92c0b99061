//! A tool's id for each overlapping range of ours.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

pub struct RangeIds(Mutex<FxHashMap<u64, usize>>);

impl RangeIds {
    pub const fn new() -> Self {
        Self(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    pub fn insert(&self, ours: u64, theirs: usize) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(ours, theirs);
    }

    pub fn remove(&self, ours: u64) -> Option<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&ours)
    }
}
