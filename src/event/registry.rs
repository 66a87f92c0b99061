//! Who may touch a [`Thread`]: its owner, with no lock, and now and then one visitor.
//!
//! The owner raises `busy` and then looks at `wanted`; a visitor raises `wanted` and then looks at `busy`.
//! The visitor pays for the barrier that both need, with `membarrier`.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::{Flush, Thread, rarely};
use crate::sinks::Sinks;
use crate::{arch, process};

struct Seat {
    busy: AtomicBool,
    wanted: AtomicBool,
    errno: *mut c_int,
    thread: UnsafeCell<Thread>,
}

/// The addresses of all seats. Its holder is the one visitor.
static SEATS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Values of a thread's word that are no seat.
const NO_SEAT: usize = 0;
const UNTRACED: usize = 1;

#[inline(always)]
fn own_word() -> usize {
    // SAFETY: word 0 of the thread's block is this module's.
    unsafe { (*arch::thread_words())[0] }
}

fn replace_own_word(value: usize) -> usize {
    // SAFETY: as for `own_word`.
    std::mem::replace(unsafe { &mut (*arch::thread_words())[0] }, value)
}

fn seats() -> MutexGuard<'static, Vec<usize>> {
    SEATS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn membarrier(command: c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Called at start-up, as registering takes milliseconds once there are threads.
pub(crate) fn prepare() {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    let mut key = 0;
    // SAFETY: `key` is valid, and the destructor is never unloaded.
    if unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0 {
        EXIT_KEY.get_or_init(|| key);
    }
}

/// Gives `work` this thread's state, keeping `errno` and letting no panic out.
/// None when no events are wanted, or when the call comes from inside our own work.
#[inline(always)]
pub fn with_thread<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    if !process::is_on() {
        rarely();
        return None;
    }
    let word = own_word();
    // SAFETY: any other value is the address of this thread's seat, which only this thread frees.
    let seat = unsafe { &*(if word > UNTRACED { word } else { take_seat(word)? } as *const Seat) };
    if seat.busy.load(Ordering::Relaxed) {
        rarely();
        return None;
    }
    if !seat.claim() {
        seat.claim_after_visitor();
    }
    // SAFETY: the claim excludes visitors, and this thread's signal handlers. `errno` is this thread's.
    let (thread, errno) = unsafe { (&mut *seat.thread.get(), *seat.errno) };
    let result = catch_unwind(AssertUnwindSafe(|| work(thread))).map_err(|_| process::stop_after_panic());
    // SAFETY: as above.
    unsafe { *seat.errno = errno };
    seat.busy.store(false, Ordering::Release);
    result.ok()
}

impl Seat {
    #[inline(always)]
    fn claim(&self) -> bool {
        self.busy.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        !self.wanted.load(Ordering::Acquire)
    }

    #[cold]
    fn claim_after_visitor(&self) {
        loop {
            self.busy.store(false, Ordering::Release);
            while self.wanted.load(Ordering::Acquire) {
                std::thread::yield_now();
            }
            if self.claim() {
                return;
            }
        }
    }
}

/// Whether this thread has given events, and still may.
pub fn has_had_events() -> bool {
    own_word() > UNTRACED
}

/// Whether a signal handler has come between this thread and our work, whose locks it may still hold.
/// It is for the program's ways into the library, as it is also true in that work.
pub fn is_interrupted() -> bool {
    // SAFETY: the word is then the address of this thread's seat.
    has_had_events() && unsafe { &*(own_word() as *const Seat) }.busy.load(Ordering::Relaxed)
}

/// Runs `work` with this thread's events off.
pub fn untraced<R>(work: impl FnOnce() -> R) -> R {
    let word = replace_own_word(UNTRACED);
    let result = work();
    replace_own_word(word);
    result
}

#[cold]
fn take_seat(word: usize) -> Option<usize> {
    static OTHER_THREADS: AtomicU32 = AtomicU32::new(0);
    let key = *EXIT_KEY.get().filter(|_| word == NO_SEAT)?;
    let make = || {
        // SAFETY: it only gives this thread's `errno`.
        let (tid, errno) = (process::thread_id(), unsafe { libc::__errno_location() });
        let index = if tid == std::process::id() { 0 } else { 1 + OTHER_THREADS.fetch_add(1, Ordering::Relaxed) };
        let thread = UnsafeCell::new(Thread::new(index, Sinks::new(index, tid)));
        let seat = Box::into_raw(Box::new(Seat { busy: false.into(), wanted: false.into(), errno, thread }));
        seats().push(seat as usize);
        // SAFETY: the key was made in `prepare`.
        unsafe { libc::pthread_setspecific(key, seat.cast()) };
        seat as usize
    };
    let seat = untraced(|| process::contained(make))?;
    replace_own_word(seat);
    Some(seat)
}

/// A later destructor that calls MPI gets a new seat, and with it another call of this one.
unsafe extern "C" fn at_thread_exit(seat: *mut c_void) {
    with_thread(|thread| {
        thread.close_all();
        thread.flush(Flush::Now);
    });
    replace_own_word(UNTRACED);
    process::contained(|| {
        seats().retain(|&other| other != seat as usize);
        // SAFETY: it came from `take_seat`, and neither this thread nor a visitor can reach it any more.
        drop(unsafe { Box::from_raw(seat.cast::<Seat>()) });
    });
    replace_own_word(NO_SEAT);
}

/// Gives `visit` the state of each other thread, which waits meanwhile if it has an event.
/// A thread that stays inside our code, stopped by a debugger or a signal handler, is passed over.
pub fn visit_others(mut visit: impl FnMut(&mut Thread)) {
    let own = own_word();
    untraced(|| {
        let seats = seats();
        // SAFETY: a seat is freed only after it has left the list, which is locked.
        let others = || seats.iter().filter(|&&seat| seat != own).map(|&seat| unsafe { &*(seat as *const Seat) });
        if others().inspect(|seat| seat.wanted.store(true, Ordering::SeqCst)).count() == 0 {
            return;
        }
        if !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
            // Before Linux 4.14. No store waits this long to become visible.
            std::thread::sleep(Duration::from_micros(100));
        }
        let deadline = Instant::now() + Duration::from_millis(200);
        for seat in others() {
            while seat.busy.load(Ordering::Acquire) && Instant::now() < deadline {
                std::thread::yield_now();
            }
            if !seat.busy.load(Ordering::Acquire) {
                // SAFETY: the owner is outside our code, and will see `wanted` before it touches its state.
                process::contained(|| visit(unsafe { &mut *seat.thread.get() }));
            }
            seat.wanted.store(false, Ordering::Release);
        }
    });
}

/// Has every thread's sinks pass on what they hold.
pub fn flush_all(reason: Flush) {
    crate::sources::functions::report_counts();
    if has_had_events() {
        with_thread(|thread| thread.flush(reason));
    }
    if process::is_on() {
        visit_others(|thread| thread.flush(reason));
        untraced(|| crate::sources::extras::flush(reason));
        untraced(|| crate::sinks::flushed(reason));
    }
}
