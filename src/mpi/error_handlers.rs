//! Notices when one of the program's error handlers runs.
//!
//! After a handler, MPICH 5 returns success from the call that failed. Its arguments must not be read.

use std::cell::Cell;

use super::abi::SUCCESS;
use crate::event::{self, Ticks};
use crate::loader::detour::{self, Args, ByTarget};
use crate::{arch, process};

/// The latest run of a handler on this thread.
#[derive(Clone, Copy)]
#[repr(C)]
struct Run {
    time: Ticks,
    code: i32,
}

#[inline(always)]
fn latest_run<'a>() -> &'a Cell<Run> {
    // SAFETY: words 4 and 5 of the thread's block are this module's, and zeros are a `Run`.
    unsafe { &*arch::thread_words().cast::<usize>().add(4).cast() }
}

/// The error code of a call that began at `begin` and gave `result`, even if the MPI has hidden it.
#[inline(always)]
pub fn true_code(result: usize, begin: Option<Ticks>) -> i32 {
    let has_run = begin.is_some_and(|begin| latest_run().get().time > begin);
    if has_run && result as i32 == SUCCESS {
        event::rarely();
        return latest_run().get().code;
    }
    result as i32
}

/// Has the function in the first argument announce itself. MPI has no call that gives it back.
///
/// # Safety
/// The call makes an error handler, from C or Fortran.
pub unsafe fn watch(args: Args) {
    static DETOURS: ByTarget = ByTarget::new();
    let function = args.word(0);
    if function == 0 || detour::is_detour(function) {
        return;
    }
    let find = || DETOURS.to(function, |function| detour::before(note_run, function));
    if let Some(Some(detour)) = process::contained(find) {
        // SAFETY: the caller's promise; the detour goes on to the function.
        unsafe { args.replace(0, detour) };
    }
}

unsafe extern "C" fn note_run(function: &'static usize, args: Args) -> usize {
    // SAFETY: in every language, a handler's second argument is the address of the code.
    let code = unsafe { args.pointer::<i32>(1).as_ref() }.copied().unwrap_or(SUCCESS);
    latest_run().set(Run { time: event::now(), code });
    *function
}
