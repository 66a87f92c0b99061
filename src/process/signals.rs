//! Keeping clear of the program's signals. We install no handler.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use libc::sigset_t;

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set; `sigaddset` refuses what is no signal.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Runs `work` with `set` blocked, and gives it the mask that the thread had.
fn while_blocked<R>(set: &sigset_t, work: impl FnOnce(&sigset_t) -> R) -> R {
    let mut before = set_of([]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, &mut before) };
    let result = work(&before);
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

/// A thread that is started in `work` takes none of the program's signals.
pub fn with_all_blocked<R>(work: impl FnOnce() -> R) -> R {
    while_blocked(&set_of(1..=libc::SIGRTMAX()), |_| work())
}

/// Writes to what may be a closed pipe, which would otherwise end the program.
pub fn without_sigpipe(write: impl FnOnce() -> std::io::Result<()>) {
    let pipe = set_of([libc::SIGPIPE]);
    while_blocked(&pipe, |_| {
        if write().is_err_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            // SAFETY: the set and the time are valid, and no information is asked for.
            unsafe { libc::sigtimedwait(&pipe, null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 }) };
        }
    });
}

/// A handler runs with its signal blocked, and may have interrupted the holder of any lock.
pub fn may_be_in_handler() -> bool {
    // SAFETY: the set is initialised.
    while_blocked(&set_of([]), |mask| (1..32).any(|signal| unsafe { libc::sigismember(mask, signal) } == 1))
}

/// Tells a handler from a thread that merely blocks a signal, by a slow search for the kernel's frame on the stack.
pub fn is_in_handler() -> bool {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, &mut c_int) -> c_int, data: &mut c_int) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: &mut c_int) -> usize;
    }
    extern "C" fn visit(frame: *mut c_void, was_interrupted: &mut c_int) -> c_int {
        // SAFETY: the unwinder has passed the frame.
        unsafe { _Unwind_GetIPInfo(frame, was_interrupted) };
        if *was_interrupted == 0 { GO_ON } else { STOP }
    }
    let mut was_interrupted = 0;
    if may_be_in_handler() {
        // SAFETY: it only reads this thread's stack, and hands `visit` the flag.
        unsafe { _Unwind_Backtrace(visit, &mut was_interrupted) };
    }
    was_interrupted != 0
}
