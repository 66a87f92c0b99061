//! Ranges that are known by an id, and may end on any thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::event::{Name, Range, now, with_thread};
use crate::sinks::Sink;
use crate::{process, say};

const MOST_OPEN: usize = 65_536;

fn open_ranges() -> MutexGuard<'static, FxHashMap<u64, Range>> {
    static OPEN: Mutex<FxHashMap<u64, Range>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives 0 if no range is made.
pub fn start(name: &'static Name, number: Option<i64>) -> u64 {
    if process::is_paused() {
        return 0;
    }
    let started = with_thread(|thread| {
        let (id, range) = (thread.new_id(), super::range(thread, name, number));
        let mut open = open_ranges();
        if open.len() == MOST_OPEN {
            static TOO_MANY: say::Once = say::Once::new();
            TOO_MANY.say(|| format!("{MOST_OPEN} started ranges have no end; {:?} and others are left out", name.text));
            return 0;
        }
        open.insert(id, range);
        drop(open);
        thread.sinks_at(range.begin).started(id, &range);
        id
    });
    started.unwrap_or(0)
}

pub fn end(id: u64) {
    if id == 0 {
        return;
    }
    with_thread(|thread| {
        let (range, time) = (open_ranges().remove(&id), now());
        match range {
            Some(range) => thread.sinks_at(time).ended(id, &range, time),
            None => {
                static UNKNOWN: say::Once = say::Once::new();
                UNKNOWN.say(|| "an end names no open range, and is ignored".to_owned());
            }
        }
    });
}
