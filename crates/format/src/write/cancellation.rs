//! Keeping clear of `pthread_cancel`.

use std::ffi::c_int;

const DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
}

/// While it lives, a request to cancel this thread stays pending.
///
/// Calls such as `write` act on one, and a cancellation that unwinds through the tracer aborts the program.
pub struct Uncancellable(c_int);

impl Uncancellable {
    pub fn begin() -> Self {
        let mut before = 0;
        // SAFETY: no precondition.
        unsafe { pthread_setcancelstate(DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: it restores what `begin` found.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}
