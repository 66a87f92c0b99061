//! Where events go. A sink knows no MPI handle.

mod itt;
pub(crate) mod nvtx;
mod range_ids;
pub mod recorder;
mod roctx;

pub(crate) use nvtx::capture::trigger as capture_trigger;

use crate::event::{CommunicatorInfo, Flush, Fold, Name, Range, Record, Start, Ticks, rarely};
use crate::process::Identity;

/// Looks for tools, without touching them, and tells whether any sink is wanted.
pub(crate) fn start() -> bool {
    nvtx::is_attached() | itt::is_attached() | roctx::is_attached() | recorder::start()
}

/// Whether some sink keeps each range, and not only sums.
pub(crate) fn has_timeline() -> bool {
    nvtx::is_attached() || itt::is_attached() || roctx::is_attached() || recorder::is_tracing()
}

/// The rank is known. Threads may have had events already.
pub(crate) fn identified(identity: Identity) {
    nvtx::identified(identity);
    recorder::identified(identity);
}

/// The program is about to end its use of MPI.
pub(crate) fn finalizing() {
    recorder::finalizing();
}

/// Every thread has been flushed.
pub(crate) fn flushed(reason: Flush) {
    nvtx::flushed(reason);
    recorder::flushed(reason);
}

/// What the sinks have made of a name, filled at its first use.
#[derive(Default)]
pub struct Handles {
    itt: itt::Handle,
    nvtx: nvtx::Handle,
    nvtx_counter: std::sync::OnceLock<usize>,
    recorder: recorder::Handle,
}

/// Declares the trait, and has [`Sinks`] hand each call to every sink that is on, with no indirection.
macro_rules! sink_methods {
    ($($(#[$doc:meta])* fn $method:ident($($argument:ident: $type:ty),*);)*) => {
        /// One thread's part of a sink. Times never go back, and ranges are nested.
        ///
        /// `enter` and `record` must not lend their argument to code that is not inlined: that would put it in memory
        /// in every call, whichever sink is on.
        ///
        /// `folds_ended` and `flush` may run on another thread while the owner is held back.
        pub trait Sink {
            $($(#[$doc])* #[inline(always)] fn $method(&mut self, $(_: $type),*) {})*
        }

        impl Sink for Sinks {
            $(#[inline(always)] fn $method(&mut self, $($argument: $type),*) {
                if let Some(sink) = &mut self.nvtx {
                    sink.$method($($argument),*);
                }
                if let Some(sink) = &mut self.recorder {
                    sink.$method($($argument),*);
                }
                if let Some(others) = &mut self.others {
                    rarely();
                    others.itt.iter_mut().for_each(|sink| sink.$method($($argument),*));
                    others.roctx.iter_mut().for_each(|sink| sink.$method($($argument),*));
                }
            })*
        }
    };
}

sink_methods! {
    /// A marker is about to read the clock, and must not hold the time that a sink takes to start.
    fn prepare();
    fn enter(range: &Range, start: Start);
    /// A record of the innermost range. Only further records and `leave` follow.
    fn record(name: &'static Name, record: &Record);
    fn leave(range: &Range, end: Ticks);
    /// A record of a call that is excluded or paused. Without it every later match would shift.
    fn unranged(name: &'static Name, record: &Record, time: Ticks);
    /// A poll has failed, and is counted in the open fold with this index.
    fn polled(index: usize, fold: &Fold, poll: &Range);
    /// The open folds are over. They are in order of their begin, so they nest.
    fn folds_ended(folds: &[Fold], end: Ticks);
    /// A communicator is made or first met, before any record on it.
    fn communicator(info: &CommunicatorInfo);
    fn mark(name: &'static Name, number: Option<i64>, time: Ticks);
    /// The value is the bits of an `f64`.
    fn counter(name: &'static Name, value: u64, time: Ticks);
    /// A range that may overlap others.
    fn started(id: u64, range: &Range);
    /// Any thread may end it.
    fn ended(id: u64, range: &Range, end: Ticks);
    /// All calls of a function so far, by any thread, that were only counted. With 0: from now on they are.
    fn untimed(name: &'static Name, calls: u64, time: Ticks);
    fn thread_named(name: &std::ffi::CStr);
    /// This thread has paused or resumed the whole process.
    fn pause_changed(paused: bool, time: Ticks);
    fn flush(reason: Flush);
}

/// One thread's part of each sink that is on.
pub struct Sinks {
    nvtx: Option<nvtx::Row>,
    recorder: Option<recorder::Row>,
    others: Option<Box<Others>>,
}

/// The sinks that are seldom on, behind one test.
struct Others {
    itt: Option<itt::Tasks>,
    roctx: Option<&'static roctx::Roctx>,
}

impl Sinks {
    /// `index` is 0 for the main thread, and counts the others in order of their first event.
    pub(crate) fn new(index: u32, tid: u32) -> Self {
        let (nvtx, recorder) = (nvtx::Row::new(index, tid), recorder::Row::new());
        let (itt, roctx) = (itt::Tasks::new(), roctx::Roctx::get());
        Self { nvtx, recorder, others: (itt.is_some() || roctx.is_some()).then(|| Box::new(Others { itt, roctx })) }
    }
}
