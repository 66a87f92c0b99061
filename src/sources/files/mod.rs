//! File I/O by file name.
//!
//! Bytes are counted where they pass to or from the kernel, which every buffered layer above reaches once: POSIX
//! calls through import slots, and stdio through its table of methods. MPI-IO is counted at the MPI call instead, and
//! nothing that the MPI does beneath it is.

mod descriptors;
pub mod mpi_io;
mod posix;
mod ranges;
mod stdio;
mod table;

use std::ffi::c_int;
use std::sync::Once;

use mpinvtx_format::{Kind, Name, NoteKind, Table};

pub(super) use self::stdio::count_buffers_left_at_exit;
pub use self::table::Direction;
use self::table::Transfer;
use crate::event::{self, Thread, Ticks};
use crate::loader::detour::{Args, Install};
use crate::loader::{Loaded, Object};
use crate::process;
use crate::sinks::recorder::Recorder;

static TABLE: table::Table = table::Table::new();

pub(super) fn prepare(loaded: &Loaded) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        ranges::prepare();
        stdio::bind(loaded);
        if loaded.program().defines(b"write") {
            super::extras::note_missing("the program's own calls of `write` (it defines that, as a sanitizer does)");
        }
    });
}

pub(super) fn choose(object: &Object, name: &[u8]) -> Option<Install> {
    posix::choose(object, name).or_else(|| stdio::choose(object, name))
}

pub(super) fn book(recorder: &Recorder) {
    TABLE.drain(|name, direction, values| {
        if !name.starts_with(b"/") {
            let text = format!("past {} files of a process, the rest are counted together", table::MOST_FILES);
            recorder.writer.note(NoteKind::Coarse, &text);
        }
        let name = recorder.writer.name(Name::new(&String::from_utf8_lossy(name), Kind::File));
        let table = if direction == Direction::Read { Table::FileReads } else { Table::FileWrites };
        recorder.writer.tally(table, None, name.0.into(), &values);
    });
}

/// The kinds of call that spend time on a file.
#[derive(Clone, Copy, PartialEq)]
enum Call {
    Read,
    Write,
    /// Its time is that of writing what was cached.
    Sync,
}

/// How one layer's calls name their file.
trait Layer {
    /// # Safety
    /// It is the first argument of a call that has succeeded.
    unsafe fn descriptor(argument: usize) -> c_int;
    /// Whether a file that is met now for the first time is the program's, and not the MPI's.
    fn is_the_programs() -> bool;
    fn may_have_range() -> bool;
}

/// Nothing of ours is open while the call lasts, so a cancellation or a jump may leave it at any point.
unsafe extern "C-unwind" fn timed<L: Layer>(&(target, call): &'static (usize, Call), args: Args) -> isize {
    let begin = event::now();
    // SAFETY: the call was meant for it, and none of these functions takes more.
    let result: isize = unsafe { args.forward(target, 6) };
    let bytes = if call == Call::Sync { (result as c_int == 0).then_some(0) } else { u64::try_from(result).ok() };
    if let Some(bytes) = bytes.filter(|_| is_counting()) {
        let end = event::now();
        keeping_errno(|| {
            // SAFETY: the call has succeeded.
            let entry = descriptors::entry(unsafe { L::descriptor(args.word(0)) }, end, L::is_the_programs)?;
            count(entry, call, bytes, end.saturating_sub(begin));
            L::may_have_range().then(|| ranges::emit(call, args.caller(), begin..end, bytes))
        });
    }
    result
}

/// None inside our own work. It makes no state for the thread, so it is safe in a signal handler.
fn is_outside_mpi() -> Option<bool> {
    let is_outside =
        |thread: &mut Thread| thread.open_call().is_none_or(|it| !matches!(it.name.kind, event::Kind::Mpi(_)));
    if event::has_had_events() { event::with_thread(is_outside) } else { Some(true) }
}

fn is_counting() -> bool {
    process::is_on() && !process::is_paused()
}

fn count(entry: usize, call: Call, bytes: u64, ticks: Ticks) {
    let direction = if call == Call::Read { Direction::Read } else { Direction::Write };
    TABLE.count(entry, direction, Transfer { calls: u64::from(call != Call::Sync), ticks, bytes, untimed_bytes: 0 });
}

fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: it is this thread's `errno`, a valid word for the life of the thread.
    unsafe {
        let (errno, saved) = (libc::__errno_location(), *libc::__errno_location());
        let result = work();
        *errno = saved;
        result
    }
}
