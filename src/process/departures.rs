//! The ways out of a process that run no destructor.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::{contained, is_original, signals};
use crate::event::{self, Flush};
use crate::loader::Loaded;
use crate::loader::detour::{self, Args};

const NAMES: [&[u8]; 11] = [
    b"_exit",
    b"_Exit",
    b"quick_exit",
    b"execl",
    b"execle",
    b"execlp",
    b"execv",
    b"execve",
    b"execvp",
    b"execvpe",
    b"fexecve",
];

/// By target.
static DETOURS: Mutex<BTreeMap<usize, Option<usize>>> = Mutex::new(BTreeMap::new());

pub fn bind(loaded: &Loaded) {
    let mut detours = DETOURS.lock().unwrap_or_else(PoisonError::into_inner);
    let first = detours.is_empty();
    for object in loaded.objects.iter().filter(|object| (first || object.is_new) && !object.is_tracer()) {
        for import in object.imports().filter(|import| NAMES.contains(&import.name)) {
            let Some(target) = import.target(loaded) else { continue };
            if let Some(detour) = *detours.entry(target).or_insert_with(|| detour::before(flush_first, target)) {
                // SAFETY: the detour goes on to the slot's own target.
                unsafe { import.redirect(detour) };
            }
        }
    }
}

extern "C" fn flush_first(target: &'static usize, _: Args) -> usize {
    if is_original() && !signals::may_be_in_handler() {
        contained(|| event::flush_all(Flush::Now));
    }
    *target
}
