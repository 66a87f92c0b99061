//! The counters of the MPI and of UCX. Neither may be asked from a thread of ours, so the thread that started MPI
//! reads them as it enters a call, once the watch has said that it is time.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use mpinvtx_settings::sources::{Source, Sources};

use super::Choice;
use super::ucx::Ucx;
use crate::mpi::PerformanceVariables;
use crate::sinks::Sink;
use crate::sources::extras;
use crate::{event, process};

struct Libraries {
    variables: Option<PerformanceVariables>,
    ucx: Option<Ucx>,
}

static LIBRARIES: Mutex<Option<Libraries>> = Mutex::new(None);
/// The thread that reads, or 0 where there is nothing to read.
static READER: AtomicU32 = AtomicU32::new(0);
/// The same while a reading is due, and else 0.
static DUE: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static THREAD: u32 = process::thread_id();
}

pub fn begin(settings: &'static Sources) {
    let variables = settings.has(Source::MpiT).then(|| {
        let mut choice = Choice::new(settings, Source::MpiT);
        let variables = PerformanceVariables::open(&mut choice).map_err(|why| format!("mpit counters ({why})"));
        variables.as_ref().err().cloned().or(choice.shortfall()).inspect(|text| extras::note_missing(text));
        variables.ok()
    });
    let ucx = settings.has(Source::Ucx).then(|| {
        let ucx = match crate::mpi::is_threaded() {
            true => Err("they cannot be read safely under MPI_THREAD_MULTIPLE"),
            false => Ucx::open(Choice::new(settings, Source::Ucx)),
        };
        ucx.map_err(|why| extras::note_missing(&format!("ucx counters ({why})"))).ok()
    });
    let (variables, ucx) = (variables.flatten(), ucx.flatten());
    if variables.is_some() || ucx.is_some() {
        *LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner) = Some(Libraries { variables, ucx });
        READER.store(process::thread_id(), Ordering::Relaxed);
        make_due();
    }
}

pub fn make_due() {
    // A store would take the line out of every other thread's cache.
    if READER.load(Ordering::Relaxed) != 0 {
        DUE.store(READER.load(Ordering::Relaxed), Ordering::Relaxed);
    }
}

#[inline(always)]
pub fn read_if_due() {
    if DUE.load(Ordering::Relaxed) != 0 {
        read_if_reader();
    }
}

#[cold]
fn read_if_reader() {
    if THREAD.with(|&thread| DUE.load(Ordering::Relaxed) == thread) {
        DUE.store(0, Ordering::Relaxed);
        read();
    }
}

fn read() {
    event::with_thread(|thread| {
        process::contained(|| {
            let (mut libraries, mut values) = (LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
            // In a callback of the program, the MPI is in the middle of something.
            let is_in_mpi = thread.open_call().is_some_and(|call| matches!(call.name.kind, event::Kind::Mpi(_)));
            let Libraries { variables, ucx } = libraries.as_mut().filter(|_| !is_in_mpi)?;
            variables.iter_mut().for_each(|variables| variables.read(&mut values));
            ucx.iter_mut().for_each(|ucx| ucx.read(&mut values));
            let time = event::now();
            values.into_iter().for_each(|(name, value)| thread.sinks_at(time).counter(name, value, time));
            Some(())
        })
    });
}

/// On the thread that is about to end MPI.
pub fn end() {
    if READER.swap(0, Ordering::Relaxed) != 0 {
        read();
        let Some(libraries) = LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        libraries.ucx.and_then(|ucx| ucx.shortfall()).inspect(|text| extras::note_missing(text));
    }
}
