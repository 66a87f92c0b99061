//! Notices when one of the program's error handlers runs.
//!
//! After a handler, MPICH 5 returns success from the call that failed. Its arguments must not be read.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::abi::SUCCESS;
use crate::event::{self, Ticks};
use crate::loader::detour::{self, Args};
use crate::{arch, process};

#[inline(always)]
fn latest_run<'a>() -> &'a Cell<Ticks> {
    // SAFETY: word 4 of the thread's block is this module's.
    unsafe { &*arch::thread_words().cast::<usize>().add(4).cast() }
}

/// The error code of a call that began at `begin` and gave `result`. It is negative if the MPI has hidden it.
#[inline(always)]
pub fn true_code(result: usize, begin: Option<Ticks>) -> i32 {
    let has_run = begin.is_some_and(|begin| latest_run().get() > begin);
    if has_run && result as i32 == SUCCESS { -1 } else { result as i32 }
}

/// Has the function in the first argument announce itself. MPI has no call that gives it back.
///
/// # Safety
/// The call makes an error handler, from C or Fortran.
pub unsafe fn watch(args: Args) {
    static DETOURS: Mutex<BTreeMap<usize, Option<usize>>> = Mutex::new(BTreeMap::new());
    let function = args.word(0);
    if function == 0 || detour::is_detour(function) {
        return;
    }
    let find = || {
        let mut detours = DETOURS.lock().unwrap_or_else(PoisonError::into_inner);
        *detours.entry(function).or_insert_with(|| detour::before(note_run, function))
    };
    if let Some(Some(detour)) = process::contained(find) {
        // SAFETY: the caller's promise; the detour goes on to the function.
        unsafe { args.replace(0, detour) };
    }
}

extern "C" fn note_run(function: &'static usize, _: Args) -> usize {
    latest_run().set(event::now());
    *function
}
