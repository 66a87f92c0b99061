//! OpenMP's parallel regions as ranges: one on the thread that starts a region, one on each thread for its share of
//! the work, and one for each barrier inside that. What is left of the region is the wait at its end.

mod gomp;
mod ompt;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use mpinvtx_format::openmp::{BARRIER, PARALLEL, TASKS, WORK};

use crate::event::{self, Caller, Kind, Name, Range, Start};
use crate::loader::Object;
use crate::loader::detour::Install;
use crate::process;
use crate::sinks::{Sink, recorder};

const MOST_REGIONS: usize = 4096;

/// Shares are taken of the time between init and finalize, so regions outside it are left out.
static IS_IN_MPI_WINDOW: AtomicBool = AtomicBool::new(false);
static BARRIER_NAME: LazyLock<&Name> = LazyLock::new(|| name(BARRIER, "", 0xc44e52));

struct Region {
    parallel: &'static Name,
    work: &'static Name,
    tasks: &'static Name,
    has_tasks: AtomicBool,
}

thread_local! {
    /// The region that this thread has started or works in. One that is nested in it counts as work.
    static CURRENT: Cell<Option<&'static Region>> = const { Cell::new(None) };
}

pub(super) fn choose(object: &Object, name: &[u8]) -> Option<Install> {
    gomp::choose(name).or_else(|| ompt::choose(object, name))
}

pub(super) fn set_in_mpi_window(is_in: bool) {
    IS_IN_MPI_WINDOW.store(is_in, Ordering::Relaxed);
}

fn name(prefix: &str, function: &str, colour: u32) -> &'static Name {
    Name::register(CString::new([prefix, function].concat()).unwrap_or_default(), Kind::OpenMp, Some(colour))
}

impl Region {
    /// The region that starts now, named after the function at `address`. None if it is to have no ranges.
    fn starting(address: usize) -> Option<&'static Self> {
        static REGIONS: Mutex<BTreeMap<usize, &Region>> = Mutex::new(BTreeMap::new());
        if !IS_IN_MPI_WINDOW.load(Ordering::Relaxed) || process::is_paused() || CURRENT.get().is_some() {
            return None;
        }
        let regions = || REGIONS.lock().unwrap_or_else(PoisonError::into_inner);
        event::with_thread(|_| {
            let mut known = regions();
            let address = if known.len() < MOST_REGIONS || known.contains_key(&address) { address } else { 0 };
            if let Some(&region) = known.get(&address) {
                return Some(region);
            }
            // Naming it takes the loader's lock, whose holder may be running a region.
            drop(known);
            let region = process::contained(|| Self::named(address))?;
            known = regions();
            Some(*known.entry(address).or_insert(region))
        })?
    }

    fn named(address: usize) -> &'static Self {
        let function = recorder::function_at(address).unwrap_or_else(|| "(other regions)".into());
        let [parallel, work, tasks] =
            [(PARALLEL, 0x8172b3), (WORK, 0x55a868), (TASKS, 0x8172b3)].map(|(it, colour)| name(it, &function, colour));
        Box::leak(Box::new(Self { parallel, work, tasks, has_tasks: AtomicBool::new(false) }))
    }
}

fn enter(name: &'static Name, caller: Caller) {
    event::with_thread(|thread| thread.enter(Range::of_call(name, caller, event::now()), Start::Now));
}

fn leave(caller: Caller) {
    event::with_thread(|thread| thread.end_call(caller));
}

/// Threads run tasks while they stand at a barrier, so a mark tells the report that wait and work are not apart.
fn note_task() {
    let is_first = |it: &&Region| !it.has_tasks.load(Ordering::Relaxed) && !it.has_tasks.swap(true, Ordering::Relaxed);
    if let Some(region) = CURRENT.get().filter(is_first) {
        event::with_thread(|thread| {
            let time = event::now();
            thread.sinks_at(time).mark(region.tasks, None, time);
        });
    }
}
