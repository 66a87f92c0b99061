//! Room for the handles and statuses of a call's requests.

use std::mem::MaybeUninit;

use crate::event;

/// Calls with up to this many requests have it on the stack.
const FEW: usize = 32;
/// A handle and a status of any MPI.
const WORDS_A_REQUEST: usize = 5;

/// Lends `work` uninitialised room for `count` requests. None if there is none to be had.
#[inline(always)]
pub fn with_room<R>(count: usize, work: impl FnOnce(*mut u64) -> R) -> Option<R> {
    let mut few = [MaybeUninit::<u64>::uninit(); FEW * WORDS_A_REQUEST];
    // It has no destructor, as a `longjmp` may pass through here. The thread then gets a new one.
    let mut many = MaybeUninit::uninit();
    let room = if count <= FEW { few.as_mut_ptr().cast() } else { many.write(borrow(count)?).as_mut_ptr() };
    let result = work(room);
    if count > FEW {
        // SAFETY: it was written above.
        give_back(unsafe { many.assume_init() });
    }
    Some(result)
}

/// Taken away from the thread, as a callback may need room too.
#[cold]
fn borrow(count: usize) -> Option<Vec<u64>> {
    event::with_thread(|thread| {
        thread.scratch.try_reserve(count * WORDS_A_REQUEST).ok().map(|()| std::mem::take(&mut thread.scratch))
    })?
}

#[cold]
fn give_back(room: Vec<u64>) {
    event::with_thread(|thread| thread.scratch = room);
}
