//! File calls as ranges, for timelines only.
//!
//! Sinks lock and allocate, so a call that may come from a signal handler gets no range. It is counted all the same.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use mpinvtx_format::write::Uncancellable;

use super::Call;
use crate::event::{self, Caller, Group, Kind, Name, Operation, Range, Record, Start, Ticks};
use crate::loader::detour::Args;
use crate::process::signals;
use crate::sinks;

/// In the order of `Call`. None where there is no timeline.
static NAMES: OnceLock<Option<[&'static Name; 3]>> = OnceLock::new();
/// Some handler runs with its signal unblocked, so the mask no longer shows whether we are in one.
static HAS_OPEN_HANDLER: AtomicBool = AtomicBool::new(false);

pub fn prepare() {
    NAMES.get_or_init(|| {
        let register = |text: &std::ffi::CStr| Name::register(text.into(), Kind::Io, Some(Group::Io.colour()));
        sinks::has_timeline().then(|| {
            (1..=libc::SIGRTMAX()).for_each(look_at_handler);
            [c"file read", c"file write", c"file sync"].map(register)
        })
    });
}

pub fn are_wanted() -> bool {
    matches!(NAMES.get(), Some(Some(_)))
}

pub fn emit(call: Call, caller: Caller, time: std::ops::Range<Ticks>, bytes: u64) {
    let Some(Some(names)) = NAMES.get() else { return };
    if HAS_OPEN_HANDLER.load(Ordering::Relaxed) || signals::may_be_in_handler() {
        return;
    }
    let (name, (sent, received)) = (names[call as usize], if call == Call::Read { (0, bytes) } else { (bytes, 0) });
    let _uncancellable = Uncancellable::begin();
    event::with_thread(|thread| {
        thread.enter(Range::of_call(name, caller, time.start), Start::Late);
        if thread.returned(caller, time.end) {
            thread.record(name, &Record { sent, received, ..Record::new(Operation::File, Record::NO_COMM) });
            thread.leave(time.end);
        }
    });
}

fn look_at_handler(signal: c_int) {
    let mut action = MaybeUninit::zeroed();
    // SAFETY: it only asks, and zeros serve if the call fails.
    note(&unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    });
}

fn note(action: &libc::sigaction) {
    if action.sa_flags & libc::SA_NODEFER != 0 && action.sa_sigaction > libc::SIG_IGN {
        HAS_OPEN_HANDLER.store(true, Ordering::Relaxed);
    }
}

pub unsafe extern "C" fn setting_action(target: &'static usize, args: Args) -> usize {
    // SAFETY: the argument is null or an action, which glibc is about to read as well.
    unsafe { args.pointer::<libc::sigaction>(1).as_ref() }.inspect(|action| note(action));
    *target
}

pub extern "C" fn setting_open_handler(target: &'static usize, _: Args) -> usize {
    HAS_OPEN_HANDLER.store(true, Ordering::Relaxed);
    *target
}
